#pragma once

#include <cstdint>

namespace composer::kernels::detail {

template <class T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  T& at(int64_t row, int64_t column) const {
    return data[(row * row_stride) + (column * column_stride)];
  }
  /// The part with that corner. A null matrix stays null.
  Matrix from(int64_t row, int64_t column) const {
    return {data != nullptr ? &at(row, column) : nullptr, row_stride, column_stride};
  }
};

/// result = left x right + row_bias. The rows of `right` and `result` are contiguous.
struct Product {
  Matrix<const float> left;
  Matrix<const float> right;
  Matrix<float> result;
  int64_t columns;
  /// The columns of `left`, and the rows of `right`.
  int64_t depth;
  /// One value for each row of the result, or null.
  const float* row_bias = nullptr;
};

/// Computes the result's rows in [begin, end), on this thread.
void multiply_rows(const Product& product, int64_t begin, int64_t end);

/// Copies so many rows and columns of `from`, which has any strides, to the columns of `to`, whose
/// rows are contiguous.
void transpose(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns);

}  // namespace composer::kernels::detail
