#include <composer/cuda/architecture.h>

namespace composer::cuda {
namespace {

/// Compiled as all the others are.
__global__ void probe() {}

}  // namespace

int kernel_architecture() {
  cudaFuncAttributes attributes{};
  const cudaError_t error = cudaFuncGetAttributes(&attributes, probe);
  if (error == cudaSuccess) return attributes.ptxVersion;
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction ||
      error == cudaErrorUnsupportedPtxVersion) {
    static_cast<void>(cudaGetLastError());
  }
  return 0;
}

}  // namespace composer::cuda
