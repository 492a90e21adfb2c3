// One thread's share of a table's lookup and update.
#pragma once

#include <cstdint>
#include <span>

#include <composer/base/random.h>
#include <composer/base/share.h>
#include <composer/embedding/row_optimizer.h>

namespace composer::detail {

struct TableRows {
  void* weights;
  bool is_half;
  int64_t width;
  /// Where they begin in the whole table.
  int64_t first_row;
  int64_t first_column;
};

struct BagList {
  /// Where each bag starts, then where the last one ends.
  std::span<const int64_t> offsets;
  const int64_t* ids;
  /// May be null.
  const float* weights;
  bool is_mean;

  int64_t size() const { return std::ssize(offsets) - 1; }
  /// What the id at `place` counts for in its bag.
  float factor(int64_t bag, int64_t place) const {
    if (is_mean) return 1 / static_cast<float>(offsets[bag + 1] - offsets[bag]);
    return weights != nullptr ? weights[place] : 1;
  }
};

/// One occurrence of a row in a bag.
struct RowUse {
  /// Among those that are held.
  uint32_t row;
  float factor;
  const float* bag_gradient;
};

struct RowStep {
  RowRule rule;
  /// Of the whole table.
  Share gradient_columns;
  float* first_moment;
  float* second_moment;
  /// With Adam's correction of the first moment.
  float lr;
  float eps;
  /// One less each of Adam's betas: the share of the new gradient.
  float first_share;
  float second_share;
  /// Adam's correction of the second moment's root.
  float root_scale;
  RandomKey rounding;
};

/// Writes a row of `pooled` for each bag, `stride` floats apart.
void pool_bags(const TableRows& table, const BagList& bags, float* pooled, int64_t stride);
/// The uses of each row follow one another.
void update_rows(const TableRows& table, const RowStep& step, std::span<const RowUse> uses);

}  // namespace composer::detail
