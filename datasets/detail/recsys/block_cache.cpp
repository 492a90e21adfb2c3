#include <composer/datasets/detail/recsys/block_cache.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace composer::detail {

BlockCache::BlockCache(int64_t capacity, std::function<Batch(int64_t)> decode)
    : capacity_(capacity), decode_(std::move(decode)) {}

std::vector<BlockCache::Block> BlockCache::get(std::span<const int64_t> blocks) {
  std::vector<Block> found;
  found.reserve(blocks.size());
  for (const int64_t block : blocks) found.push_back(find_or_decode(block));
  return found;
}

void BlockCache::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

BlockCache::Block BlockCache::find_or_decode(int64_t block) {
  std::unique_lock lock(mutex_);
  if (const auto entry = entries_.find(block); entry != entries_.end()) {
    entry->second.last_use = ++uses_;
    return entry->second.block;
  }
  if (std::ssize(entries_) == capacity_) {
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  std::promise<Batch> decoded;
  Block result = decoded.get_future().share();
  entries_.emplace(block, Entry{result, ++uses_});
  lock.unlock();
  try {
    decoded.set_value(decode_(block));
  } catch (...) {
    decoded.set_exception(std::current_exception());
    // The cause may pass, as a network file system's does.
    lock.lock();
    entries_.erase(block);
  }
  return result;
}

}  // namespace composer::detail
