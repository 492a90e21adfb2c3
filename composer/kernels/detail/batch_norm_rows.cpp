#include <composer/kernels/detail/batch_norm_rows.h>

#include <algorithm>
#include <array>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/batch_norm_rows.cpp"
#include <hwy/foreach_target.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

using namespace vectors;

/// One vector's width of channels, or the fewer that are left at the end of a row.
template <bool Whole>
struct Columns {
  int64_t first;
  int64_t count;

  HWY_INLINE int64_t size() const { return Whole ? lanes : count; }
  HWY_INLINE Vector load(const float* row) const { return vectors::load(row + first, size()); }
  HWY_INLINE void store(Vector values, float* row) const {
    vectors::store(values, row + first, size());
  }
};

template <class Visit>
HWY_INLINE void for_each_columns(int64_t channels, const Visit& visit) {
  int64_t first = 0;
  for (; first + lanes <= channels; first += lanes) visit(Columns<true>{first, lanes});
  if (first < channels) visit(Columns<false>{first, channels - first});
}

/// Calls `visit(columns, begin, end)`, with the offsets of a tile's first row and of its end.
template <class Visit>
HWY_INLINE void for_each_tile(Rows rows, const Visit& visit) {
  for (int64_t row = rows.begin; row < rows.end; row += summed_rows) {
    const int64_t end = std::min(row + summed_rows, rows.end) * rows.stride;
    for_each_columns(rows.channels,
                     [&](auto columns) HWY_ATTR { visit(columns, row * rows.stride, end); });
  }
}

/// Calls `visit(columns, offset)` in the order of memory.
template <class Visit>
HWY_INLINE void in_memory_order(Rows rows, const Visit& visit) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for_each_columns(rows.channels,
                     [&](auto columns) HWY_ATTR { visit(columns, row * rows.stride); });
  }
}

HWY_INLINE std::array<float, lanes> to_array(Vector values) {
  std::array<float, lanes> array{};
  hn::StoreU(values, tag, array.data());
  return array;
}

template <class C>
HWY_INLINE Vector scale_and_shift(C columns, Vector centred, Normalization norm) {
  return hn::MulAdd(centred, columns.load(norm.scale), columns.load(norm.bias));
}

/// Zero where `y` is at most zero. As in ATen, a NaN in `y` lets the value through.
HWY_INLINE Vector where_positive(Vector y, Vector values) {
  return hn::IfThenZeroElse(hn::Le(y, hn::Zero(tag)), values);
}

}  // namespace

void sum_moments(Rows rows, const float* x, Sums sums) {
  for_each_tile(rows, [=](auto columns, int64_t begin, int64_t end) HWY_ATTR {
    // Measuring from the tile's first row keeps a large mean from swamping the variance.
    const Vector origin = columns.load(x + begin);
    Vector sum = hn::Zero(tag);
    Vector squares = hn::Zero(tag);
    double count = 0;
    for (int64_t at = begin; at < end; at += rows.stride, ++count) {
      const Vector distance = hn::Sub(columns.load(x + at), origin);
      sum = hn::Add(sum, distance);
      squares = hn::MulAdd(distance, distance, squares);
    }
    const auto origins = to_array(origin);
    const auto tile_sums = to_array(sum);
    const auto tile_squares = to_array(squares);
    double* HWY_RESTRICT first = sums.first + columns.first;
    double* HWY_RESTRICT second = sums.second + columns.first;
    for (int64_t i = 0; i < columns.size(); ++i) {
      const double total = tile_sums[i] + (count * origins[i]);
      first[i] += total;
      second[i] += tile_squares[i] + (origins[i] * (total + tile_sums[i]));
    }
  });
}

void normalize(Rows rows, const float* x, Normalization norm, const float* residual, bool relu,
               float* y) {
  in_memory_order(rows, [=](auto columns, int64_t at) HWY_ATTR {
    const Vector centred = hn::Sub(columns.load(x + at), columns.load(norm.mean));
    Vector result = scale_and_shift(columns, centred, norm);
    if (residual != nullptr) result = hn::Add(result, columns.load(residual + at));
    columns.store(relu ? where_positive(result, result) : result, y + at);
  });
}

void sum_gradients(Rows rows, const float* x, Normalization norm, Upstream upstream, Sums sums) {
  for_each_tile(rows, [=](auto columns, int64_t begin, int64_t end) HWY_ATTR {
    const Vector mean = columns.load(norm.mean);
    Vector sum = hn::Zero(tag);
    Vector products = hn::Zero(tag);
    for (int64_t at = begin; at < end; at += rows.stride) {
      const Vector centred = hn::Sub(columns.load(x + at), mean);
      Vector gradient = columns.load(upstream.gradient + at);
      if (upstream.output != nullptr) {
        gradient = where_positive(columns.load(upstream.output + at), gradient);
        columns.store(gradient, upstream.cut_gradient + at);
      } else if (upstream.recompute_relu) {
        gradient = where_positive(scale_and_shift(columns, centred, norm), gradient);
      }
      sum = hn::Add(sum, gradient);
      products = hn::MulAdd(gradient, centred, products);
    }
    const auto tile_sums = to_array(sum);
    const auto tile_products = to_array(products);
    double* HWY_RESTRICT first = sums.first + columns.first;
    double* HWY_RESTRICT second = sums.second + columns.first;
    for (int64_t i = 0; i < columns.size(); ++i) first[i] += tile_sums[i];
    for (int64_t i = 0; i < columns.size(); ++i) second[i] += tile_products[i];
  });
}

void input_gradient(Rows rows, const float* x, Normalization norm, Upstream upstream,
                    Correction correction, float* dx) {
  in_memory_order(rows, [=](auto columns, int64_t at) HWY_ATTR {
    const Vector centred = hn::Sub(columns.load(x + at), columns.load(norm.mean));
    Vector gradient = columns.load(upstream.gradient + at);
    if (upstream.recompute_relu) {
      gradient = where_positive(scale_and_shift(columns, centred, norm), gradient);
    }
    gradient = hn::Sub(gradient, columns.load(correction.gradient_mean));
    gradient = hn::NegMulAdd(centred, columns.load(correction.slope), gradient);
    columns.store(hn::Mul(gradient, columns.load(norm.scale)), dx + at);
  });
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(sum_moments);
HWY_EXPORT(normalize);
HWY_EXPORT(sum_gradients);
HWY_EXPORT(input_gradient);

void sum_moments(Rows rows, const float* x, Sums sums) {
  HWY_DYNAMIC_DISPATCH(sum_moments)(rows, x, sums);
}

void normalize(Rows rows, const float* x, Normalization norm, const float* residual, bool relu,
               float* y) {
  HWY_DYNAMIC_DISPATCH(normalize)(rows, x, norm, residual, relu, y);
}

void sum_gradients(Rows rows, const float* x, Normalization norm, Upstream upstream, Sums sums) {
  HWY_DYNAMIC_DISPATCH(sum_gradients)(rows, x, norm, upstream, sums);
}

void input_gradient(Rows rows, const float* x, Normalization norm, Upstream upstream,
                    Correction correction, float* dx) {
  HWY_DYNAMIC_DISPATCH(input_gradient)(rows, x, norm, upstream, correction, dx);
}

}  // namespace composer::kernels::detail
#endif
