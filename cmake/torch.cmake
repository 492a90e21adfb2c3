# Finds LibTorch, the CUDA Toolkit if that needs it, and the OpenMP and fmt that suit it. The installed
# package includes this file too.

if(COMPOSER_WHEEL AND EXISTS "${COMPOSER_WHEEL}/lib/libtorch_cuda.so")
  file(STRINGS "${COMPOSER_WHEEL}/version.py" line REGEX "^cuda")
  string(REGEX MATCH "[0-9]+" cuda_major "${line}")
  string(CONCAT advice
    "The PyTorch in ${COMPOSER_WHEEL} is for CUDA ${cuda_major}. Put that CUDA Toolkit's nvcc on "
    "PATH, or set PYTHON to an interpreter whose PyTorch is for CPUs only.")
  if(NOT DEFINED ENV{CUDACXX})
    find_program(CMAKE_CUDA_COMPILER nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
    if(NOT CMAKE_CUDA_COMPILER)
      message(FATAL_ERROR "There is no nvcc. ${advice}")
    endif()
  endif()
  enable_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER_VERSION MATCHES "^${cuda_major}\\.")
    message(FATAL_ERROR "nvcc is of CUDA ${CMAKE_CUDA_COMPILER_VERSION}. ${advice}")
  endif()
  # LibTorch's package chooses the architectures itself, and warns of CMake's default.
  unset(CMAKE_CUDA_ARCHITECTURES CACHE)
  unset(CMAKE_CUDA_ARCHITECTURES)
endif()

# Kineto is linked into LibTorch; its package warns when it finds no separate library.
set(kineto_LIBRARY torch CACHE STRING "")
# Without a GPU to ask, that package would choose architectures that CUDA 13 has dropped.
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST 7.5 8.0 9.0+PTX)
endif()
find_package(Torch 2.11 REQUIRED)
if(TARGET caffe2::mkl AND NOT MKL_ROOT)
  # Or /lib/intel64 and its like would be in the RUNPATH of all that links LibTorch.
  set_property(TARGET caffe2::mkl PROPERTY INTERFACE_LINK_DIRECTORIES)
endif()
# One process must have one OpenMP runtime, and PyTorch's own builds bring theirs.
if(EXISTS "${TORCH_INSTALL_PREFIX}/__init__.py" AND EXISTS "${TORCH_INSTALL_PREFIX}/lib/libgomp.so.1")
  set(OpenMP_gomp_LIBRARY "${TORCH_INSTALL_PREFIX}/lib/libgomp.so.1" CACHE FILEPATH "")
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)

if(TARGET fmt::fmt)
  # The application's own.
elseif(EXISTS "${TORCH_INSTALL_PREFIX}/include/fmt")
  # PyTorch's copy of the headers hides the system's, but not that of a prefix such as the bundle.
  find_package(fmt QUIET HINTS "${TORCH_INSTALL_PREFIX}"
               NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
  if(NOT fmt_FOUND)
    add_library(fmt::fmt INTERFACE IMPORTED)
    target_include_directories(fmt::fmt INTERFACE "${TORCH_INSTALL_PREFIX}/include")
    target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
  endif()
else()
  find_package(fmt REQUIRED)
endif()
