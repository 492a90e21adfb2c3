// Matrix products that are too large for the caches, on one thread.
#pragma once

#include <cstdint>

#include <composer/kernels/detail/small_product.h>

namespace composer::kernels::detail {

/// result = left x right + start. In each factor the rows or the columns are contiguous, and in the
/// result the rows.
struct LargeProduct {
  Matrix<const float> left;
  Matrix<const float> right;
  Matrix<float> result;
  /// Null for zeros. It may be the result itself, or one row with a `row_stride` of 0.
  Matrix<const float> start;
  int64_t rows;
  int64_t columns;
  /// Above 0.
  int64_t depth;
};

/// Copies blocks of both factors into the order in which they are read.
void multiply_packed(const LargeProduct& product);

/// For a few rows, which must be contiguous in `left`: reads `right` once, where it lies.
void multiply_streamed(const LargeProduct& product);

}  // namespace composer::kernels::detail
