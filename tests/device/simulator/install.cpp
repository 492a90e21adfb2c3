#include <cstdlib>
#include <string_view>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include <tests/device/simulator/machine.h>

namespace composer::test::simulator {
namespace {

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*index*/) const override {
    return machine().generator;
  }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
};

bool install_if_asked() {
  const char* const name = std::getenv("TEST_DEVICE");
  if (name == nullptr || std::string_view(name) != "simulated") return false;
  c10::register_privateuse1_backend("simulated");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  install_streams();
  install_memory();
  install_operators();

  static detail::GpuRuntime runtime{.type = device_type,
                                    .capture = capture,
                                    .kernel_architecture = [](c10::Device) { return 90; }};
  add_collectives(runtime);
  add_memory_controls(runtime);
  add_convolution_kernels(runtime);
  add_loss_kernels(runtime);
  add_norm_kernels(runtime);
  add_table_kernels(runtime);
  detail::use_gpu_runtime(runtime);
  return true;
}

// Before any test, since autograd starts threads only for the devices that it first sees.
[[maybe_unused]] const bool installed = is_installed();

}  // namespace

// Tests ask while they are registered, which may be before this file's statics are set.
bool is_installed() {
  static const bool is_asked = install_if_asked();
  return is_asked;
}

Machine& machine() {
  // Never destroyed, since tensors may outlive any static.
  static auto* const only = new Machine{.generator = at::detail::createCPUGenerator()};
  return *only;
}

Counts counts() {
  const std::scoped_lock lock(machine().mutex);
  return machine().counts;
}

}  // namespace composer::test::simulator
