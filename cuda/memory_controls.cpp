#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <composer/cuda/parts.h>
#include <composer/kernels/detail/gpu_memory_controls.h>

namespace composer::cuda {
namespace {

std::string name(c10::DeviceIndex index) { return at::cuda::getDeviceProperties(index)->name; }

void set_fraction(c10::DeviceIndex index, double fraction) {
  c10::cuda::CUDACachingAllocator::setMemoryFraction(fraction, index);
}

constexpr detail::GpuMemoryControls controls{
    .name = name,
    .fraction = c10::cuda::CUDACachingAllocator::getMemoryFraction,
    .set_fraction = set_fraction};

}  // namespace

void add_memory_controls(detail::GpuRuntime& runtime) { runtime.memory = &controls; }

}  // namespace composer::cuda
