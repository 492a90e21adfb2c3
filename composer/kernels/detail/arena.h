#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace composer::detail {

/// Cuts blocks from large mapped segments by best fit, and joins them again when they are freed.
/// Since a free block can serve any smaller size, varying shapes do not make it grow. It reaches
/// into a segment's untouched pages only when no free block fits. Not thread-safe.
class Arena {
 public:
  static constexpr size_t alignment = 64;

  /// Returns null if the system refuses.
  std::byte* take(size_t bytes, bool huge_pages);
  /// Returns the block's size, or 0 if it did not come from here.
  size_t give_back(std::byte* address);
  /// Unmaps the segments that are wholly free, and drops the pages of other free blocks.
  void trim();

  /// The bytes of all blocks, free or not.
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
    /// Its blocks cover this much, from its start.
    size_t reached;
  };
  using Blocks = std::map<std::byte*, Block>;

  /// Returns null if no free block fits.
  std::byte* cut(size_t bytes);
  /// Makes one that fits, at the end of the segment that needs the fewest new bytes for it.
  bool extend(size_t bytes);
  bool add_segment(size_t bytes, bool huge_pages);
  void join_with_next(Blocks::iterator block);

  Blocks blocks_;
  std::set<std::pair<size_t, std::byte*>> free_by_size_;
  std::map<std::byte*, Segment> segments_;
};

}  // namespace composer::detail
