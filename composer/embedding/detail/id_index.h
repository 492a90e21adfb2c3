#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// Numbers distinct ids in the order in which they are added. It is a hash table of those numbers,
/// at most half full, beside the ids: 16 bytes for each id, if their count was known.
class COMPOSER_API IdIndex {
 public:
  static constexpr int64_t absent = -1;
  static constexpr int64_t max_size = std::numeric_limits<uint32_t>::max();

  explicit IdIndex(int64_t expected = 0);

  const std::vector<int64_t>& ids() const { return ids_; }
  int64_t size() const { return std::ssize(ids_); }

  /// The id's number, which is the former size if it is new. Throws DataError past `max_size`.
  int64_t add(int64_t id);
  /// Each id's number, or `absent`.
  void find(std::span<const int64_t> ids, std::span<int64_t> numbers) const;

 private:
  static constexpr uint32_t empty = max_size;

  size_t home_of(int64_t id) const;
  /// The slot that holds the id's number, or else the empty one that would.
  size_t slot_of(int64_t id, size_t home) const;
  void make_room(int64_t count);

  std::vector<int64_t> ids_;
  std::vector<uint32_t> slots_;
};

}  // namespace composer::detail
