#pragma once

#include <cstdint>

#include <c10/core/Device.h>

#include <composer/base/export.h>

namespace composer::detail {

/// What LibTorch's allocator has taken from the GPU, and no tensor holds.
COMPOSER_API int64_t cached_gpu_bytes(c10::Device device);
/// Gives that back, and returns how much the allocator could then take. Waits for the device.
COMPOSER_API int64_t release_gpu_memory(c10::Device device);

}  // namespace composer::detail
