#include <algorithm>
#include <array>

#include <composer/kernels/detail/large_product.h>
#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/streamed_product.cpp"
#include <hwy/foreach_target.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

using namespace vectors;

/// The contiguous runs of `right` that are read side by side, while the next ones are fetched.
constexpr int streams = 4;

constexpr int strip_vectors = 2;
constexpr int64_t strip_columns = strip_vectors * lanes;
using Strip = std::array<Vector, strip_vectors>;
/// Sums that fit the first-level cache. The result's own rows would often share its sets.
using Sums = std::array<Strip, size_t{24} * 1024 / sizeof(Strip)>;

/// Adds the share of `Depth` rows of `right` to the sums, which hold all rows strip by strip.
template <int Depth>
void add_to_strips(Matrix<const float> left, Matrix<const float> right, int64_t rows,
                   int64_t columns, Strip* sums) {
  for (int64_t column = 0; column < columns; column += strip_columns) {
    std::array<Strip, Depth> values;
    HWY_UNROLL(8)
    for (int d = 0; d < Depth; ++d) {
      const float* const from = right.data + (d * right.row_stride) + column;
      __builtin_prefetch(from + (streams * right.row_stride));
      values[d] = {hn::LoadU(tag, from), hn::LoadU(tag, from + lanes)};
    }
    HWY_UNROLL(1)
    for (int64_t row = 0; row < rows; ++row, ++sums) {
      Strip strip = *sums;
      HWY_UNROLL(8)
      for (int d = 0; d < Depth; ++d) {
        const Vector factor = hn::Set(tag, left.data[(row * left.row_stride) + d]);
        for (int v = 0; v < strip_vectors; ++v)
          strip[v] = hn::MulAdd(factor, values[d][v], strip[v]);
      }
      *sums = strip;
    }
  }
}

/// For a `right` whose rows are contiguous, and whole strips of columns.
void add_strips(const LargeProduct& p, int64_t first, int64_t columns) {
  Sums sums;
  std::fill_n(sums.begin(), p.rows * columns / strip_columns, Strip{hn::Zero(tag), hn::Zero(tag)});
  int64_t k = 0;
  for (; k + streams <= p.depth; k += streams) {
    add_to_strips<streams>(p.left.from(0, k), p.right.from(k, first), p.rows, columns, sums.data());
  }
  for (; k < p.depth; ++k) {
    add_to_strips<1>(p.left.from(0, k), p.right.from(k, first), p.rows, columns, sums.data());
  }
  const Strip* strip = sums.data();
  for (int64_t column = first; column < first + columns; column += strip_columns) {
    for (int64_t row = 0; row < p.rows; ++row, ++strip) {
      for (int v = 0; v < strip_vectors; ++v) {
        float* const to = &p.result.at(row, column + (v * lanes));
        hn::StoreU(hn::Add(hn::LoadU(tag, to), (*strip)[v]), tag, to);
      }
    }
  }
}

void add_by_rows(const LargeProduct& p) {
  const int64_t whole = p.columns / strip_columns * strip_columns;
  const int64_t block = std::tuple_size_v<Sums> / p.rows * strip_columns;
  for (int64_t first = 0; first < whole; first += block)
    add_strips(p, first, std::min(block, whole - first));
  for (int64_t row = 0; row < p.rows; ++row) {
    for (int64_t k = 0; k < p.depth; ++k) {
      for (int64_t column = whole; column < p.columns; ++column) {
        p.result.at(row, column) += p.left.at(row, k) * p.right.at(k, column);
      }
    }
  }
}

/// Adds the inner products of `Rows` rows of `left` and `Columns` columns of `right`.
template <int Rows, int Columns>
void add_inner_products(const LargeProduct& p, int64_t row, int64_t column) {
  const float* const left = &p.left.at(row, 0);
  const float* const right = &p.right.at(0, column);
  const int64_t stride = p.right.column_stride;
  std::array<std::array<Vector, Columns>, Rows> sums;
  for (auto& row_sums : sums) row_sums.fill(hn::Zero(tag));

  const auto add = [&](int64_t k, const auto& load) HWY_ATTR {
    std::array<Vector, Rows> factors;
    HWY_UNROLL(8)
    for (int r = 0; r < Rows; ++r) factors[r] = load(left + (r * p.left.row_stride) + k);
    HWY_UNROLL(8)
    for (int c = 0; c < Columns; ++c) {
      if (row == 0) __builtin_prefetch(right + ((c + streams) * stride) + k);
      const Vector values = load(right + (c * stride) + k);
      HWY_UNROLL(8)
      for (int r = 0; r < Rows; ++r) sums[r][c] = hn::MulAdd(factors[r], values, sums[r][c]);
    }
  };
  int64_t k = 0;
  for (; k + lanes <= p.depth; k += lanes) {
    add(k, [](const float* from) HWY_ATTR { return hn::LoadU(tag, from); });
  }
  if (k < p.depth)
    add(k, [&](const float* from) HWY_ATTR { return hn::LoadN(tag, from, p.depth - k); });

  HWY_UNROLL(8)
  for (int r = 0; r < Rows; ++r) {
    HWY_UNROLL(8)
    for (int c = 0; c < Columns; ++c)
      p.result.at(row + r, column + c) += hn::ReduceSum(tag, sums[r][c]);
  }
}

template <int Columns>
void add_columns(const LargeProduct& p, int64_t column) {
  int64_t row = 0;
  for (; row + 3 <= p.rows; row += 3) add_inner_products<3, Columns>(p, row, column);
  if (p.rows - row == 2) add_inner_products<2, Columns>(p, row, column);
  if (p.rows - row == 1) add_inner_products<1, Columns>(p, row, column);
}

}  // namespace

void multiply_streamed(const LargeProduct& p) {
  for (int64_t row = 0; row < p.rows && p.start.data != p.result.data; ++row) {
    if (p.start.data == nullptr) {
      std::fill_n(&p.result.at(row, 0), p.columns, 0);
    } else {
      std::copy_n(&p.start.at(row, 0), p.columns, &p.result.at(row, 0));
    }
  }
  if (p.right.column_stride == 1) {
    add_by_rows(p);
    return;
  }
  int64_t column = 0;
  for (; column + streams <= p.columns; column += streams) add_columns<streams>(p, column);
  for (; column < p.columns; ++column) add_columns<1>(p, column);
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(multiply_streamed);

void multiply_streamed(const LargeProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_streamed)(product);
}

}  // namespace composer::kernels::detail
#endif
