#include <composer/datasets/detail/recsys/block_order.h>

#include <algorithm>

#include <composer/base/detail/divide_up.h>
#include <composer/base/share.h>

namespace composer::detail {

int64_t run_holding(std::span<const int64_t> starts, int64_t position) {
  return std::ranges::upper_bound(starts, position) - starts.begin() - 1;
}

BlockOrder::BlockOrder(std::span<const int64_t> starts, int64_t window, RandomKey key) {
  const int64_t blocks = std::ssize(starts) - 1;
  const Permutation order(blocks, key.with("blocks"));
  for (int64_t i = 0; i < blocks; ++i) {
    const int64_t block = order[i];
    firsts_.push_back(starts[block]);
    starts_.push_back(starts_.back() + starts[block + 1] - starts[block]);
  }
  // Even shares, so that the last window is mixed as well as the others.
  const int64_t windows = divide_up(blocks, std::min(window, blocks));
  for (int64_t i = 0; i < windows; ++i) {
    const int64_t end = starts_[share_of(blocks, i, windows).end];
    window_orders_.emplace_back(end - window_starts_.back(), key.with("window").with(i));
    window_starts_.push_back(end);
  }
}

int64_t BlockOrder::operator()(int64_t position) const {
  const int64_t window = run_holding(window_starts_, position);
  const int64_t start = window_starts_[window];
  const int64_t place = start + window_orders_[window][position - start];
  const int64_t block = run_holding(starts_, place);
  return firsts_[block] + place - starts_[block];
}

}  // namespace composer::detail
