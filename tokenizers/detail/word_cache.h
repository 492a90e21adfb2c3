#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include <composer/tokenizers/detail/stages.h>

namespace composer::detail {

/// Remembers the ids of recent words. Each thread has one table of 2 MiB for all tokenizers, so
/// none waits for another.
class WordCache {
 public:
  /// Appends the word's ids.
  void encode(const WordModel& model, std::string_view word, Ids& ids) const {
    if (word.size() > Entry::max_bytes) {
      model.encode(word, ids);
      return;
    }
    thread_local std::vector<Entry> table(size_t{1} << 15);
    Entry& entry = table[(std::hash<std::string_view>()(word) + owner_) & (table.size() - 1)];
    if (entry.owner == owner_ && std::string_view(entry.word.data(), entry.bytes) == word) {
      for (size_t i = 0; i < entry.count; ++i) ids.push_back(entry.ids[i]);
      return;
    }
    const size_t start = ids.size();
    model.encode(word, ids);
    if (ids.size() - start > entry.ids.size()) return;
    entry.owner = owner_;
    entry.bytes = word.size();
    entry.count = ids.size() - start;
    std::ranges::copy(word, entry.word.begin());
    std::copy(ids.begin() + start, ids.end(), entry.ids.begin());
  }

 private:
  /// One cache line.
  struct alignas(64) Entry {
    static constexpr size_t max_bytes = 26;

    uint32_t owner = 0;
    std::array<int32_t, 8> ids{};
    uint8_t count = 0;
    uint8_t bytes = 0;
    std::array<char, max_bytes> word{};
  };

  static uint32_t next_owner() {
    static std::atomic<uint32_t> owners = 0;
    return ++owners;
  }

  uint32_t owner_ = next_owner();
};

}  // namespace composer::detail
