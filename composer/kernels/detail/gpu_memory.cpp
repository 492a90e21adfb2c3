#include <composer/kernels/detail/gpu_memory.h>

#include <algorithm>
#include <cmath>

#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <composer/kernels/detail/gpu_memory_controls.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {
namespace {

c10::DeviceIndex index_of(c10::Device device) {
  return (device.has_index() ? device : current_gpu()).index();
}

/// It knows of no device until LibTorch has set it up, as for the first tensor.
c10::DeviceAllocator& allocator_of(c10::Device device) {
  at::globalContext().lazyInitDevice(device.type());
  return *c10::getDeviceAllocator(device.type());
}

double total_bytes(c10::Device device) {
  return static_cast<double>(allocator_of(device).getMemoryInfo(index_of(device)).second);
}

}  // namespace

std::string gpu_name(c10::Device device) { return gpu_runtime().memory->name(index_of(device)); }

int64_t gpu_memory_limit(c10::Device device) {
  const double total = total_bytes(device);
  return std::llround(total * gpu_runtime().memory->fraction(index_of(device)));
}

void set_gpu_memory_limit(c10::Device device, int64_t bytes) {
  const double fraction = std::min(static_cast<double>(bytes) / total_bytes(device), 1.0);
  gpu_runtime().memory->set_fraction(index_of(device), fraction);
  // The limit is looked at only when the cache has no block to give.
  allocator_of(device).emptyCache();
}

GpuMemoryUse gpu_memory_use(c10::Device device) {
  const auto statistics = allocator_of(device).getDeviceStats(index_of(device));
  // The first entries are the sums over the allocator's pools.
  const auto& allocated = statistics.allocated_bytes.front();
  const auto& reserved = statistics.reserved_bytes.front();
  return {allocated.current, allocated.peak, reserved.current, reserved.peak};
}

void restart_gpu_memory_peaks(c10::Device device) {
  allocator_of(device).resetPeakStats(index_of(device));
}

int64_t cached_gpu_bytes(c10::Device device) {
  const GpuMemoryUse use = gpu_memory_use(device);
  return use.reserved - use.in_use;
}

int64_t release_gpu_memory(c10::Device device) {
  c10::DeviceAllocator& allocator = allocator_of(device);
  allocator.emptyCache();
  const auto free = static_cast<int64_t>(allocator.getMemoryInfo(index_of(device)).first);
  return std::clamp<int64_t>(gpu_memory_limit(device) - gpu_memory_use(device).reserved, 0, free);
}

}  // namespace composer::detail
