// Sorts a rank's bags by where their rows are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <composer/embedding/detail/row_kernels.h>
#include <composer/embedding/detail/table_plan.h>

namespace composer::detail {

/// Some bags of one table, with only their ids in one block of rows. None is empty.
struct Route {
  size_t table = 0;
  /// Those that hold the block.
  std::span<const PlacedPart> parts;
  /// For each bag, its row of the pooled result and of the gradient. They ascend.
  std::vector<int64_t> samples;
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> ids;
  /// One for each id, or none.
  std::vector<float> weights;
  /// Sample 0's, from the table's first column. It is null for a lookup.
  const float* gradient = nullptr;
  int64_t gradient_stride = 0;
  /// Owns the gradient, if that is not the caller's.
  std::vector<float> sums;
};

/// One table's part in a forward pass.
struct BagSource {
  size_t table;
  const TablePlan* plan;
  BagList bags;
  /// As in Route.
  const float* gradient = nullptr;
  int64_t gradient_stride = 0;
};

/// A block of rows sees only some ids of a bag, so it cannot take their mean. It takes a weighted
/// sum instead, and its routes bring the weights.
inline Pooling pooling_of_parts(const TablePlan& plan, Pooling of_table) {
  return plan.sharding == TableSharding::row_wise ? Pooling::sum : of_table;
}

/// In the order of the sources and their bags, whatever the number of threads.
std::vector<Route> route_bags(std::span<const BagSource> sources);

}  // namespace composer::detail
