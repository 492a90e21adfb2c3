# Everything that builds and tests the project. scripts/environment creates it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.13.0=cpu_mkl*
  - yaml-cpp=0.8
  - fmt=12.1
  - cxxopts=3.2
  - nlohmann_json=3.12
  - libhwy=1.4
  - zlib=1.3
  - libarchive=3.8
  - libcurl=8
  - openssl=3
  - libcrc32c=1.1
  - xxhash=0.8
  - libjpeg-turbo=3
  - libpng=1.6
  - libarrow=25
  - libparquet=25
  - libsentencepiece=0.2
  - pcre2=10
  - libutf8proc=2
  - doctest=2.5
  # One release, because clang-tidy reads the compiler's precompiled header.
  - clangxx=22.1.0
  - clang-tools=22.1.0
  - compiler-rt=22.1.0
  - cmake=4
  - ninja=1.13
  - ccache=4
  - mold=2.40
