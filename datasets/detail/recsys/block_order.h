#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <composer/base/random.h>

namespace composer::detail {

/// The run that holds `position`, given where each run starts and then where the last ends.
int64_t run_holding(std::span<const int64_t> starts, int64_t position);

/// A shuffle that reads each block once: the blocks come in a random order, in windows of at most
/// `window`, and the samples of a window in a random order too. It can start anywhere.
class BlockOrder {
 public:
  /// `starts` has each block's first sample, and then the number of samples.
  BlockOrder(std::span<const int64_t> starts, int64_t window, RandomKey key);

  int64_t operator()(int64_t position) const;

 private:
  /// Of the shuffled blocks: each one's first sample, and the samples in those before it.
  std::vector<int64_t> firsts_;
  std::vector<int64_t> starts_{0};
  std::vector<int64_t> window_starts_{0};
  std::vector<Permutation> window_orders_;
};

}  // namespace composer::detail
