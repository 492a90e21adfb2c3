# The servers that the tests start, on the loopback interface. scripts/test creates it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - seaweedfs=4.18
