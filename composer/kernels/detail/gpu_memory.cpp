#include <composer/kernels/detail/gpu_memory.h>

#include <c10/core/CachingDeviceAllocator.h>

namespace composer::detail {

int64_t cached_gpu_bytes(c10::Device device) {
  const auto statistics = c10::getDeviceAllocator(device.type())->getDeviceStats(device.index());
  // The first entries are the sums over the allocator's pools.
  return statistics.reserved_bytes.front().current - statistics.allocated_bytes.front().current;
}

int64_t release_gpu_memory(c10::Device device) {
  c10::DeviceAllocator& allocator = *c10::getDeviceAllocator(device.type());
  allocator.emptyCache();
  return static_cast<int64_t>(allocator.getMemoryInfo(device.index()).first);
}

}  // namespace composer::detail
