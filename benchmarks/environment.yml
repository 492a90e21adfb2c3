# The peers that benchmarks/compare measures and scripts/record records. scripts/peers creates it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  # The release of the LibTorch in ../environment.yml, so that both sides run the same kernels.
  - pytorch=2.13.0=cpu_mkl*
  - torchvision=0.28
  - torchmetrics=1.9
  - lightning=2.6.6
  - safetensors=0.8
  - transformers=5.17
  - sentencepiece=0.2
  - pyyaml=6
  - pip
  # What Composer imports. scripts/peers adds Composer itself, whose pins ask for an older PyTorch.
  - coolname
  - importlib_metadata
  - psutil
  - py-cpuinfo
  - requests
  - tabulate
