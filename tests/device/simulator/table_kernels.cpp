#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {

void add_table_kernels(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::test::simulator
