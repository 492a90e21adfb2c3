#include <composer/embedding/detail/table_kernels.h>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <composer/cuda/parts.h>
#include <composer/cuda/table_launch.h>

namespace composer::cuda {
namespace {

template <class Kernel>
void queue(const Kernel& kernel, const detail::TableKernels::Operands& operands) {
  const c10::cuda::CUDAGuard guard(operands.writes.front().device());
  launch(kernel, c10::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

void add_table_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::TableKernels kernels{queue<detail::PoolKernel>,
                                                queue<detail::UpdateKernel>};
  runtime.table_kernels = &kernels;
}

}  // namespace composer::cuda
