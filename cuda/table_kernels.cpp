#include <composer/cuda/parts.h>

namespace composer::cuda {

void add_table_kernels(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::cuda
