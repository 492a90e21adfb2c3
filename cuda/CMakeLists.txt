# The component for GPUs. LibTorch's package has enabled the language and chosen the architectures.
# CMake before 3.25.2 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_ARCHITECTURES OFF)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # Where an application has found LibTorch first and there is no GPU to ask, these are among them.
  string(REGEX REPLACE "-gencode arch=compute_([356].|7[02]|101a?),code=[a-z_0-9]+" ""
         CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}")
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(composer_cuda MODULE ${sources})
set_target_properties(composer_cuda PROPERTIES
  DEFINE_SYMBOL "" CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
target_link_libraries(composer_cuda PRIVATE composer_headers torch CUDA::cudart)
target_compile_options(composer_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
# It is loaded only where there is a GPU, which would be late to learn of a missing symbol.
target_link_options(composer_cuda PRIVATE LINKER:--no-undefined)
