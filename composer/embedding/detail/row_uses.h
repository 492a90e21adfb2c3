#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <composer/embedding/detail/row_kernels.h>

namespace composer::detail {

struct BagGradients {
  BagList bags;
  const float* gradient;
  /// From one bag's gradient to the next.
  int64_t stride;
};

/// The rows are dealt among threads by a hash, since popular ids tend to be neighbours.
struct RowShare {
  int64_t index;
  int64_t count;
};

/// The uses of a share's rows, sorted by row, and for each row in the order in which they came.
std::vector<RowUse> sorted_uses(std::span<const BagGradients> lookups, const Share& held,
                                RowShare share);

}  // namespace composer::detail
