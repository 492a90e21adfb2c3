// What the machine, and the container that the process runs in, allow.
#pragma once

#include <cstdint>
#include <string>

#include <composer/base/export.h>

namespace composer::detail {

/// The CPUs that the process may use, within its affinity mask and its cgroup's quota.
COMPOSER_API int available_cpus();

/// The bytes that the process can still fill before it is swapped out or killed.
COMPOSER_API int64_t available_memory();

/// The process's resident memory in bytes: now, and at most since the start or the last reset.
COMPOSER_API int64_t resident_memory();
COMPOSER_API int64_t peak_resident_memory();
COMPOSER_API void reset_peak_resident_memory();

COMPOSER_API std::string cpu_name();

}  // namespace composer::detail
