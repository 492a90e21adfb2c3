# What scripts/movielens and benchmarks/popularity need.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pyarrow=23
  - rdata=1.1
