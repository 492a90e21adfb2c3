#include <composer/cuda/parts.h>

namespace composer::cuda {

void add_collectives(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::cuda
