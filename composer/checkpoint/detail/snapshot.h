#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer::detail {

/// A copy of a run's state in the CPU's memory, to be written while training goes on. The memory
/// is kept from one copy to the next, since faulting it in takes longer than copying.
class COMPOSER_API Snapshot {
 public:
  /// `sharers` counts the processes on this machine that take one at the same time.
  explicit Snapshot(int sharers = 1) : sharers_(sharers) {}
  ~Snapshot() { release(); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Makes room for a copy, unless it needs more than `limit` bytes. Without one, it may take its
  /// share of half the free memory, and what training leaves of `memory_limit`.
  bool reserve(const NamedTensors& live, std::optional<int64_t> limit);
  /// Has the system supply the reserved pages now. Another thread can do that ahead of `take`.
  void fault_in();
  /// Copies that are valid until the next call, or nothing if there is no room.
  std::optional<NamedTensors> take(const NamedTensors& live, std::optional<int64_t> limit);
  void release();

 private:
  bool map(int64_t bytes);

  int sharers_;
  std::span<std::byte> memory_;
};

}  // namespace composer::detail
