#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace composer::detail {

/// Cuts blocks from large mapped segments by best fit, and joins them again when they are freed.
/// Since a free block can serve any smaller size, varying shapes do not make it grow. Not
/// thread-safe.
class Arena {
 public:
  static constexpr size_t alignment = 64;

  /// Returns null if no kept block fits.
  std::byte* take(size_t bytes);
  /// Maps a segment that can serve `bytes`. Returns false if the system refuses.
  bool grow(size_t bytes, bool huge_pages);
  /// Returns the block's size, or 0 if it did not come from here.
  size_t give_back(std::byte* address);
  /// Unmaps the segments that are wholly free, and drops the pages of other free blocks.
  void trim() { drop_free_blocks(0); }

  /// Of each segment, as far as blocks have reached.
  size_t reserved() const;

  static constexpr size_t round_up(size_t bytes, size_t multiple = alignment) {
    return (bytes + multiple - 1) / multiple * multiple;
  }

 private:
  struct Block {
    size_t size;
    std::byte* segment;
    bool free;
  };
  struct Segment {
    size_t size;
    size_t reached;
  };
  using Blocks = std::map<std::byte*, Block>;

  void join_with_next(Blocks::iterator block);
  void drop_free_blocks(size_t least_bytes);

  Blocks blocks_;
  std::set<std::pair<size_t, std::byte*>> free_by_size_;
  std::map<std::byte*, Segment> segments_;
};

}  // namespace composer::detail
