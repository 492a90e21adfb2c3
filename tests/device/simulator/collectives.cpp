#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {

void add_collectives(detail::GpuRuntime& /*runtime*/) {}

}  // namespace composer::test::simulator
