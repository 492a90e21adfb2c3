#pragma once

#include <cstring>
#include <string>

#include <sched.h>

#include <composer/core/process_group.h>

namespace composer::detail {

/// How many ranks may run on any of this rank's CPUs, itself included. A collective.
inline int count_cpu_sharers(ProcessGroup& group) {
  struct Seat {
    cpu_set_t cpus;
    int64_t node;
  };
  Seat own{.node = group.placement().node_rank};
  if (::sched_getaffinity(0, sizeof own.cpus, &own.cpus) != 0) {
    std::memset(&own.cpus, 0xFF, sizeof own.cpus);
  }
  int sharers = 0;
  for (const std::string& bytes : group.gather_text({reinterpret_cast<char*>(&own), sizeof own})) {
    Seat other{};
    std::memcpy(&other, bytes.data(), sizeof other);
    CPU_AND(&other.cpus, &other.cpus, &own.cpus);
    if (other.node == own.node && CPU_COUNT(&other.cpus) > 0) ++sharers;
  }
  return sharers;
}

}  // namespace composer::detail
