#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {

void add_memory_controls(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::test::simulator
