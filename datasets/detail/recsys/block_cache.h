#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include <composer/core/batch.h>

namespace composer::detail {

/// The decoded blocks that were last used. Any thread may call it.
class BlockCache {
 public:
  using Block = std::shared_future<Batch>;

  BlockCache(int64_t capacity, std::function<Batch(int64_t)> decode);

  /// Threads that need the same blocks share out the decoding, so some may not yet be ready. A
  /// failure is thrown by the block's `get`.
  std::vector<Block> get(std::span<const int64_t> blocks);
  void clear();

 private:
  struct Entry {
    Block block;
    int64_t last_use;
  };

  Block find_or_decode(int64_t block);

  int64_t capacity_;
  std::function<Batch(int64_t)> decode_;

  std::mutex mutex_;
  std::map<int64_t, Entry> entries_;
  int64_t uses_ = 0;
};

}  // namespace composer::detail
