#pragma once

#include <array>
#include <cstdint>

namespace composer {

/// The row-wise rules keep one second moment for a whole row.
enum class RowRule : uint8_t { sgd, adagrad, rowwise_adagrad, adam, partial_rowwise_adam };

/// How a table's rows are updated, with FBGEMM's formulas and defaults.
struct RowOptimizer {
  RowRule rule = RowRule::sgd;
  /// Of all rules but SGD.
  double eps = 1e-8;
  /// Of the two Adams.
  std::array<double, 2> betas = {0.9, 0.999};
};

namespace detail {

constexpr bool is_adam(RowRule rule) {
  return rule == RowRule::adam || rule == RowRule::partial_rowwise_adam;
}

constexpr bool is_rowwise(RowRule rule) {
  return rule == RowRule::rowwise_adagrad || rule == RowRule::partial_rowwise_adam;
}

}  // namespace detail
}  // namespace composer
