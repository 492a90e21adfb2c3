#include <composer/kernels/detail/gpu_memory_controls.h>

#include <tests/device/simulator/machine.h>

namespace composer::test::simulator {
namespace {

std::string name(c10::DeviceIndex /*index*/) { return "Simulated GPU"; }

double fraction(c10::DeviceIndex /*index*/) {
  const std::scoped_lock lock(machine().mutex);
  return machine().memory_fraction;
}

void set_fraction(c10::DeviceIndex /*index*/, double value) {
  const std::scoped_lock lock(machine().mutex);
  machine().memory_fraction = value;
}

constexpr detail::GpuMemoryControls controls{name, fraction, set_fraction};

}  // namespace

void add_memory_controls(detail::GpuRuntime& runtime) { runtime.memory = &controls; }

}  // namespace composer::test::simulator
