#include <composer/kernels/detail/gpu_runtime.h>

#include <atomic>

#include <c10/core/impl/VirtualGuardImpl.h>

#include <composer/base/detail/component.h>

namespace composer::detail {
namespace {

std::atomic<const GpuRuntime*> substitute = nullptr;
std::atomic<std::optional<bool>> kernels_key;

}  // namespace

const GpuRuntime& gpu_runtime() {
  if (const GpuRuntime* runtime = substitute) return *runtime;
  static const GpuRuntime* const cuda =
      load_component(component_path("cuda"), "build with the cuda preset, or set device to cpu")
          .gpu;
  return *cuda;
}

void use_gpu_runtime(const GpuRuntime& runtime) { substitute = &runtime; }

c10::DeviceType gpu_type() {
  const GpuRuntime* runtime = substitute;
  return runtime != nullptr ? runtime->type : c10::DeviceType::CUDA;
}

int gpu_count() {
  if (!c10::impl::hasDeviceGuardImpl(gpu_type())) return 0;
  return c10::impl::VirtualGuardImpl(gpu_type()).deviceCount();
}

c10::Device current_gpu() { return c10::impl::VirtualGuardImpl(gpu_type()).getDevice(); }

void set_cuda_kernels(std::optional<bool> enabled) { kernels_key = enabled; }

std::optional<bool> cuda_kernels() { return kernels_key; }

bool uses_cuda_kernels(c10::Device device) {
  return device.type() == gpu_type() && cuda_kernels().value_or(true) &&
         gpu_runtime().kernel_architecture(device) > 0;
}

}  // namespace composer::detail
