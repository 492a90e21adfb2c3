#include <composer/kernels/detail/arena.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>

#include <sys/mman.h>

namespace composer::detail {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
// Pages cost nothing until they are touched, and large segments waste less at their ends.
constexpr size_t least_segment = size_t{256} << 20;

/// Drops the huge pages that lie wholly within the range.
void drop_pages(std::byte* address, size_t bytes) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const size_t skipped = Arena::round_up(number, huge_page) - number;
  if (bytes < skipped + huge_page) return;
  ::madvise(address + skipped, (bytes - skipped) / huge_page * huge_page, MADV_DONTNEED);
}

}  // namespace

std::byte* Arena::take(size_t bytes, bool huge_pages) {
  if (std::byte* const kept = cut(bytes)) return kept;
  if (!extend(bytes)) {
    // The free blocks are all too small. Dropping them is what bounds the memory that is kept.
    trim();
    if (!add_segment(bytes, huge_pages)) return nullptr;
    extend(bytes);
  }
  return cut(bytes);
}

std::byte* Arena::cut(size_t bytes) {
  const auto best = free_by_size_.lower_bound({bytes, nullptr});
  if (best == free_by_size_.end()) return nullptr;
  std::byte* const address = best->second;
  free_by_size_.erase(best);

  Block& block = blocks_.at(address);
  if (const size_t rest = block.size - bytes; rest > 0) {
    blocks_.emplace(address + bytes, Block{rest, block.segment, true});
    free_by_size_.emplace(rest, address + bytes);
  }
  block.size = bytes;
  block.free = false;
  return address;
}

bool Arena::extend(size_t bytes) {
  std::byte* chosen = nullptr;
  size_t least_growth = std::numeric_limits<size_t>::max();
  for (const auto& [start, segment] : segments_) {
    size_t growth = bytes;
    if (segment.reached > 0) {
      const Block& last = std::prev(blocks_.lower_bound(start + segment.reached))->second;
      if (last.free) growth -= last.size;
    }
    if (growth < least_growth && growth <= segment.size - segment.reached) {
      chosen = start;
      least_growth = growth;
    }
  }
  if (chosen == nullptr) return false;
  size_t& reached = segments_.at(chosen).reached;
  blocks_.emplace(chosen + reached, Block{least_growth, chosen, false});
  give_back(chosen + reached);
  reached += least_growth;
  return true;
}

bool Arena::add_segment(size_t bytes, bool huge_pages) {
  const size_t size = huge_pages ? round_up(std::max(bytes, least_segment), huge_page) : bytes;
  void* mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return false;
  if (huge_pages) ::madvise(mapped, size, MADV_HUGEPAGE);
  segments_.emplace(static_cast<std::byte*>(mapped), Segment{size, 0});
  return true;
}

size_t Arena::give_back(std::byte* address) {
  const auto block = blocks_.find(address);
  if (block == blocks_.end()) return 0;
  const size_t size = block->second.size;
  block->second.free = true;
  free_by_size_.emplace(size, address);
  join_with_next(block);
  if (block != blocks_.begin()) join_with_next(std::prev(block));
  return size;
}

void Arena::join_with_next(Blocks::iterator block) {
  const auto next = std::next(block);
  if (next == blocks_.end() || !block->second.free || !next->second.free ||
      block->second.segment != next->second.segment) {
    return;
  }
  free_by_size_.erase({block->second.size, block->first});
  free_by_size_.erase({next->second.size, next->first});
  block->second.size += next->second.size;
  free_by_size_.emplace(block->second.size, block->first);
  blocks_.erase(next);
}

void Arena::trim() {
  std::erase_if(free_by_size_, [this](const auto& free) {
    const auto [size, address] = free;
    std::byte* const start = blocks_.at(address).segment;
    Segment& segment = segments_.at(start);
    if (address + size < start + segment.reached) {
      drop_pages(address, size);
      return false;
    }
    blocks_.erase(address);
    segment.reached -= size;
    if (segment.reached > 0) {
      drop_pages(address, segment.size - segment.reached);
    } else {
      ::munmap(start, segment.size);
      segments_.erase(start);
    }
    return true;
  });
}

size_t Arena::reserved() const {
  size_t bytes = 0;
  for (const auto& [start, segment] : segments_) bytes += segment.reached;
  return bytes;
}

}  // namespace composer::detail
