#include <composer/cuda/loss_kernels.h>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <composer/cuda/parts.h>
#include <composer/kernels/detail/loss_kernels.h>

namespace composer::cuda {
namespace {

void score_rows(const detail::LogitTensors& tensors) {
  const c10::cuda::CUDAGuard guard(tensors.logits.device());
  launch_score_rows(tensors.pointers(), c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

void add_loss_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::LossKernels kernels{.score_rows = score_rows};
  runtime.loss_kernels = &kernels;
}

}  // namespace composer::cuda
