#include <composer/base/component.h>

#include <composer/cuda/parts.h>

namespace composer::cuda {
namespace {

detail::GpuRuntime make_runtime() {
  detail::GpuRuntime runtime{.capture = capture};
  add_collectives(runtime);
  add_memory_controls(runtime);
  add_loss_kernels(runtime);
  add_table_kernels(runtime);
  return runtime;
}

void add_extensions(Extensions& extensions) {
  static const detail::GpuRuntime runtime = make_runtime();
  extensions.gpu = &runtime;
}

}  // namespace
}  // namespace composer::cuda

COMPOSER_COMPONENT(composer::cuda::add_extensions)
