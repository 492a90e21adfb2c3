// The C library hands large blocks back to the kernel when they are freed, so every training step
// would fault its tensors in again. This allocator keeps them.
#pragma once

#include <cstdint>
#include <optional>

#include <composer/base/export.h>

namespace composer {

/// Smaller tensors are left to the C library, which reuses them well, and are not counted.
inline constexpr int64_t least_counted_bytes = 16 << 10;

constexpr int64_t counted_bytes(int64_t bytes) { return bytes < least_counted_bytes ? 0 : bytes; }

struct AllocatorOptions {
  /// Keep freed memory for the next tensor.
  bool reuse = true;
  /// The most bytes that tensors may hold at once. Going past it throws OutOfMemoryError.
  std::optional<int64_t> limit;
};

struct AllocatorStatistics {
  int64_t in_use = 0;
  int64_t peak_in_use = 0;
  /// In use or kept for reuse, with the gaps between tensors.
  int64_t reserved = 0;
  std::optional<int64_t> limit;
};

/// Serves all CPU tensors of the process from now on. A later call changes the options.
COMPOSER_API void install_cpu_allocator(const AllocatorOptions& options = {});

COMPOSER_API AllocatorStatistics cpu_allocator_statistics();

/// Returns `peak_in_use`, and restarts it from what is in use now.
COMPOSER_API int64_t restart_cpu_memory_peak();

/// Gives the memory that no tensor holds back to the system, and restarts `peak_in_use`.
COMPOSER_API void release_cpu_memory();

}  // namespace composer
