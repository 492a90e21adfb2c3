#include <composer/base/detail/component.h>

#include <map>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include <composer/cuda/architecture.h>
#include <composer/cuda/parts.h>

namespace composer::cuda {
namespace {

int architecture_of(c10::Device device) {
  // Each layer asks.
  thread_local std::map<c10::DeviceIndex, int> known;
  if (const auto entry = known.find(device.index()); entry != known.end()) return entry->second;
  const c10::cuda::CUDAGuard guard(device);
  const int architecture = kernel_architecture();
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return known[device.index()] = architecture;
}

detail::GpuRuntime make_runtime() {
  detail::GpuRuntime runtime{.capture = capture, .kernel_architecture = architecture_of};
  add_collectives(runtime);
  add_memory_controls(runtime);
  add_convolution_kernels(runtime);
  add_loss_kernels(runtime);
  add_norm_kernels(runtime);
  add_table_kernels(runtime);
  return runtime;
}

void add_extensions(detail::Extensions& extensions) {
  static const detail::GpuRuntime runtime = make_runtime();
  extensions.gpu = &runtime;
}

}  // namespace
}  // namespace composer::cuda

COMPOSER_COMPONENT(composer::cuda::add_extensions)
