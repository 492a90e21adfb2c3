#include <composer/kernels/detail/arena.h>

#include <algorithm>
#include <iterator>

#include <sys/mman.h>

namespace composer::detail {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
// Pages cost nothing until they are touched, and large segments waste less at their ends.
constexpr size_t least_segment = size_t{128} << 20;

}  // namespace

std::byte* Arena::take(size_t bytes) {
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

bool Arena::grow(size_t bytes, bool huge_pages) {
  const size_t size = huge_pages ? round_up(std::max(bytes, least_segment), huge_page) : bytes;
  void* mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return false;
  if (huge_pages) ::madvise(mapped, size, MADV_HUGEPAGE);

  auto* const segment = static_cast<std::byte*>(mapped);
  segments_.emplace(segment, size);
  blocks_.emplace(segment, Block{size, segment, true});
  free_by_size_.emplace(size, segment);
  reserved_ += size;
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
  std::erase_if(segments_, [this](const auto& segment) {
    const auto [address, size] = segment;
    if (free_by_size_.erase({size, address}) == 0) return false;
    blocks_.erase(address);
    ::munmap(address, size);
    reserved_ -= size;
    return true;
  });
}

}  // namespace composer::detail
