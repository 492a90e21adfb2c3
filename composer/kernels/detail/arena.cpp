#include <composer/kernels/detail/arena.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

#include <sys/mman.h>

namespace composer::detail {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
// Pages cost nothing until they are touched. Best fit goes to the end of a large segment last,
// whereas in time it would touch the ends of many small ones.
constexpr size_t least_segment = size_t{1} << 30;
/// Free blocks of this size lose their pages whenever another block needs new ones.
constexpr size_t least_idle_block = size_t{128} << 20;

void* map(size_t bytes) {
  return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/// Drops the huge pages that lie wholly within the range.
void drop_pages(std::byte* address, size_t bytes) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const size_t skipped = Arena::round_up(number, huge_page) - number;
  if (bytes < skipped + huge_page) return;
  ::madvise(address + skipped, (bytes - skipped) / huge_page * huge_page, MADV_DONTNEED);
}

}  // namespace

std::byte* Arena::take(size_t bytes) {
  const auto best = free_by_size_.lower_bound({bytes, nullptr});
  if (best == free_by_size_.end()) return nullptr;
  std::byte* const address = best->second;
  free_by_size_.erase(best);

  Block& block = blocks_.at(address);
  size_t& reached = segments_.at(block.segment).reached;
  if (const size_t end = address - block.segment + bytes; end > reached) {
    reached = end;
    drop_free_blocks(least_idle_block);
  }
  if (const size_t rest = block.size - bytes; rest > 0) {
    blocks_.emplace(address + bytes, Block{rest, block.segment, true});
    free_by_size_.emplace(rest, address + bytes);
  }
  block.size = bytes;
  block.free = false;
  return address;
}

bool Arena::grow(size_t bytes, bool huge_pages) {
  size_t size = huge_pages ? round_up(std::max(bytes, least_segment), huge_page) : bytes;
  void* mapped = map(size);
  // The process may have a limit on its addresses.
  if (mapped == MAP_FAILED && size > bytes) {
    size = round_up(bytes, huge_page);
    mapped = map(size);
  }
  if (mapped == MAP_FAILED) return false;
  if (huge_pages) ::madvise(mapped, size, MADV_HUGEPAGE);

  auto* const segment = static_cast<std::byte*>(mapped);
  segments_.emplace(segment, Segment{size, 0});
  blocks_.emplace(segment, Block{size, segment, true});
  free_by_size_.emplace(size, segment);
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

void Arena::drop_free_blocks(size_t least_bytes) {
  for (auto free = free_by_size_.lower_bound({least_bytes, nullptr});
       free != free_by_size_.end();) {
    const auto [size, address] = *free;
    std::byte* const start = blocks_.at(address).segment;
    Segment& segment = segments_.at(start);
    if (size == segment.size) {
      ::munmap(start, size);
      segments_.erase(start);
      blocks_.erase(start);
      free = free_by_size_.erase(free);
      continue;
    }
    drop_pages(address, size);
    const size_t offset = address - start;
    if (offset + size == segment.size) segment.reached = offset;
    ++free;
  }
}

size_t Arena::reserved() const {
  size_t bytes = 0;
  for (const auto& [start, segment] : segments_) bytes += segment.reached;
  return bytes;
}

}  // namespace composer::detail
