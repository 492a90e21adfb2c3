# The GCC that suits the libraries of ../../environment.yml. scripts/package-check creates it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15
