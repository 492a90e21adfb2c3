#pragma once

#include <cstdint>
#include <string>

#include <c10/core/Device.h>

#include <composer/base/export.h>

namespace composer::detail {

/// The product's, such as "NVIDIA H100 80GB HBM3".
COMPOSER_API std::string gpu_name(c10::Device device);

/// The most that LibTorch's allocator may take: all of the GPU, unless that has been limited.
COMPOSER_API int64_t gpu_memory_limit(c10::Device device);
/// A limit beyond the GPU's size is no limit.
COMPOSER_API void set_gpu_memory_limit(c10::Device device, int64_t bytes);

/// In bytes. What a CUDA graph needs only while it runs is reserved, and not in use.
struct GpuMemoryUse {
  int64_t in_use = 0;
  int64_t peak_in_use = 0;
  int64_t reserved = 0;
  int64_t peak_reserved = 0;
};
/// Of LibTorch's allocator, after the work that has been queued. It does not wait.
COMPOSER_API GpuMemoryUse gpu_memory_use(c10::Device device);
COMPOSER_API void restart_gpu_memory_peaks(c10::Device device);

/// What LibTorch's allocator has taken from the GPU, and no tensor holds.
COMPOSER_API int64_t cached_gpu_bytes(c10::Device device);
/// Gives that back, and returns how much the allocator could then take. Waits for the device.
COMPOSER_API int64_t release_gpu_memory(c10::Device device);

}  // namespace composer::detail
