#include <composer/cuda/parts.h>

namespace composer::cuda {

void add_loss_kernels(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::cuda
