# The linters for Python and shell. Those for C++ come with the compiler, in ../environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - ruff=0.16
  - mypy=2.3
  - shellcheck=0.11
  - types-pyyaml=6
