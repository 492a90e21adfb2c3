#include <composer/cuda/parts.h>

namespace composer::cuda {

void add_memory_controls(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::cuda
