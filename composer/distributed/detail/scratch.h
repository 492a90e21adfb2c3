#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

namespace composer::detail {

/// Plain memory, which `memory_limit` does not count.
struct Scratch {
  std::unique_ptr<std::byte[]> bytes;  // NOLINT(modernize-avoid-c-arrays): left uninitialised.
  int64_t size = 0;

  static Scratch of_size(int64_t size) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    return {std::make_unique_for_overwrite<std::byte[]>(size), size};
  }
};

/// Keeps as many buffers as were ever in use at once, so that their pages are faulted in once.
class ScratchPool {
 public:
  Scratch take(int64_t size) {
    if (const auto fit = idle_.lower_bound(size); fit != idle_.end()) {
      return std::move(idle_.extract(fit).mapped());
    }
    if (!idle_.empty()) idle_.erase(std::prev(idle_.end()));
    return Scratch::of_size(size);
  }

  void give_back(Scratch scratch) {
    const int64_t size = scratch.size;
    if (size > 0) idle_.emplace(size, std::move(scratch));
  }

 private:
  std::multimap<int64_t, Scratch> idle_;
};

}  // namespace composer::detail
