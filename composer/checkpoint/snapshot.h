#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer {

/// A copy of a run's state in the CPU's memory, to be written while training goes on. The memory
/// is kept from one copy to the next, since faulting it in takes longer than copying.
class COMPOSER_API Snapshot {
 public:
  Snapshot() = default;
  ~Snapshot() { release(); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Copies that are valid until the next call, or nothing if they need more than `limit` bytes.
  /// Without one, they may take half the free memory, and what training leaves of `memory_limit`.
  std::optional<NamedTensors> take(const NamedTensors& live, std::optional<int64_t> limit);
  void release();

 private:
  bool reserve(int64_t bytes);

  std::span<std::byte> memory_;
};

}  // namespace composer
