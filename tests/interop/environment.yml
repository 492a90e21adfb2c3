# The real programs that must read what composer writes. scripts/interop creates it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - tensorboard=2.20
  # TensorBoard imports pkg_resources, which later releases lack.
  - setuptools=80
  - mlflow=3.10
  - pytorch=2.10=cpu_mkl*
  - torchvision=0.25
  - safetensors=0.8
  - transformers=5.17
  - sentencepiece=0.2
