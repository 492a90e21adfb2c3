#include <composer/kernels/detail/small_product.h>

#include <algorithm>
#include <array>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/small_product.cpp"
#include <hwy/foreach_target.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

using namespace vectors;

// A tile's sums take three quarters of the registers.
constexpr int tile_rows = 6;
constexpr int widest_tile = HWY_REGISTERS / 8;

/// A tile that is `Width` vectors wide or, unless `Whole`, the columns that are left over.
template <int Width, bool Whole>
void multiply_tile(const Product& p, int64_t row, int64_t end, int64_t column) {
  const int64_t count = Whole ? lanes : p.columns - column;
  std::array<const float*, tile_rows> left{};
  std::array<std::array<Vector, Width>, tile_rows> sums;
  HWY_UNROLL(8)
  for (int r = 0; r < tile_rows; ++r) {
    // A short tile repeats its last row.
    const int64_t own = std::min(row + r, end - 1);
    left[r] = &p.left.at(own, 0);
    HWY_UNROLL(8)
    for (int v = 0; v < Width; ++v) sums[r][v] = hn::Set(tag, p.row_bias ? p.row_bias[own] : 0);
  }

  for (int64_t k = 0; k < p.depth; ++k) {
    const float* source = p.right.data + (k * p.right.row_stride) + column;
    std::array<Vector, Width> right;
    HWY_UNROLL(8)
    for (int v = 0; v < Width; ++v) {
      right[v] = Whole ? hn::LoadU(tag, source + (v * lanes)) : hn::LoadN(tag, source, count);
    }
    HWY_UNROLL(8)
    for (int r = 0; r < tile_rows; ++r) {
      const Vector factor = hn::Set(tag, left[r][k * p.left.column_stride]);
      HWY_UNROLL(8)
      for (int v = 0; v < Width; ++v) sums[r][v] = hn::MulAdd(factor, right[v], sums[r][v]);
    }
  }

  float* const result = p.result.data + column;
  const int64_t stride = p.result.row_stride;
  HWY_UNROLL(8)
  for (int r = 0; r < tile_rows; ++r) {
    HWY_UNROLL(8)
    for (int v = 0; v < Width; ++v) {
      if (row + r < end) store(sums[r][v], result + ((row + r) * stride) + (v * lanes), count);
    }
  }
}

template <int Width, bool Whole>
void multiply_panel(const Product& p, int64_t begin, int64_t end, int64_t column) {
  for (int64_t row = begin; row < end; row += tile_rows) {
    multiply_tile<Width, Whole>(p, row, end, column);
  }
}

}  // namespace

void multiply_rows(const Product& product, int64_t begin, int64_t end) {
  int64_t column = 0;
  for (; column + (widest_tile * lanes) <= product.columns; column += widest_tile * lanes) {
    multiply_panel<widest_tile, true>(product, begin, end, column);
  }
  for (; column + (2 * lanes) <= product.columns; column += 2 * lanes) {
    multiply_panel<2, true>(product, begin, end, column);
  }
  for (; column + lanes <= product.columns; column += lanes) {
    multiply_panel<1, true>(product, begin, end, column);
  }
  if (column < product.columns) multiply_panel<1, false>(product, begin, end, column);
}

void transpose(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns) {
  const int64_t whole_rows = from.column_stride == 1 ? rows / 4 * 4 : 0;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t column = 0; column < whole_columns; column += 4) {
    for (int64_t row = 0; row < whole_rows; row += 4) {
      transpose_four(from.data + (row * from.row_stride) + column, from.row_stride,
                     to.data + (column * to.row_stride) + row, to.row_stride);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      to.at(column, row) = from.at(row, column);
    }
  }
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(multiply_rows);
HWY_EXPORT(transpose);

void multiply_rows(const Product& product, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(multiply_rows)(product, begin, end);
}

void transpose(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose)(from, to, rows, columns);
}

}  // namespace composer::kernels::detail
#endif
