#include <composer/kernels/detail/winograd.h>

#include <array>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::winograd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, panel_width>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr int64_t lanes = hn::MaxLanes(tag);

template <int Size>
using Line = std::array<Vector, Size>;

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. These points err half as much as
// the usual 1 and 2 do, and their powers are exact in fp32.
constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float a2 = a * a;
constexpr float b2 = b * b;
// Lagrange's denominators, which the filters carry.
constexpr float scale_0 = 1 / (a2 * b2);
constexpr float scale_a = 1 / (2 * a2 * (a2 - b2));
constexpr float scale_b = 1 / (2 * b2 * (b2 - a2));

HWY_INLINE Vector times(float factor, Vector x) { return hn::Mul(hn::Set(tag, factor), x); }
/// base + factor * x
HWY_INLINE Vector plus(Vector base, float factor, Vector x) {
  return hn::MulAdd(hn::Set(tag, factor), x, base);
}
/// base - factor * x
HWY_INLINE Vector minus(Vector base, float factor, Vector x) {
  return hn::NegMulAdd(hn::Set(tag, factor), x, base);
}

HWY_INLINE Line<6> spread_input(const Line<6>& d) {
  const Vector even_a = minus(d[4], b2, d[2]);
  const Vector odd_a = minus(d[3], b2, d[1]);
  const Vector even_b = minus(d[4], a2, d[2]);
  const Vector odd_b = minus(d[3], a2, d[1]);
  return {minus(even_a, a2, minus(d[2], b2, d[0])),
          plus(even_a, a, odd_a),
          minus(even_a, a, odd_a),
          plus(even_b, b, odd_b),
          minus(even_b, b, odd_b),
          minus(minus(d[5], b2, d[3]), a2, odd_a)};
}

HWY_INLINE Line<6> spread_filter(const Line<3>& g) {
  const Vector even_a = times(scale_a, plus(g[0], a2, g[2]));
  const Vector even_b = times(scale_b, plus(g[0], b2, g[2]));
  return {times(scale_0, g[0]),
          plus(even_a, scale_a * a, g[1]),
          minus(even_a, scale_a * a, g[1]),
          plus(even_b, scale_b * b, g[1]),
          minus(even_b, scale_b * b, g[1]),
          g[2]};
}

/// The transpose of `spread_filter`.
HWY_INLINE Line<3> gather_filter(const Line<6>& m) {
  const Vector even_a = times(scale_a, hn::Add(m[1], m[2]));
  const Vector even_b = times(scale_b, hn::Add(m[3], m[4]));
  return {plus(hn::Add(even_a, even_b), scale_0, m[0]),
          plus(times(scale_a * a, hn::Sub(m[1], m[2])), scale_b * b, hn::Sub(m[3], m[4])),
          plus(plus(m[5], a2, even_a), b2, even_b)};
}

HWY_INLINE Line<4> gather_output(const Line<6>& m) {
  const Vector even_a = hn::Add(m[1], m[2]);
  const Vector odd_a = hn::Sub(m[1], m[2]);
  const Vector even_b = hn::Add(m[3], m[4]);
  const Vector odd_b = hn::Sub(m[3], m[4]);
  return {hn::Add(m[0], hn::Add(even_a, even_b)), plus(times(a, odd_a), b, odd_b),
          plus(times(a2, even_a), b2, even_b), plus(plus(m[5], a2 * a, odd_a), b2 * b, odd_b)};
}

/// The transpose of `gather_output`.
HWY_INLINE Line<6> spread_output(const Line<4>& y) {
  const Vector even_a = plus(y[0], a2, y[2]);
  const Vector odd_a = plus(y[1], a2, y[3]);
  const Vector even_b = plus(y[0], b2, y[2]);
  const Vector odd_b = plus(y[1], b2, y[3]);
  return {y[0],
          plus(even_a, a, odd_a),
          minus(even_a, a, odd_a),
          plus(even_b, b, odd_b),
          minus(even_b, b, odd_b),
          y[3]};
}

/// Applies `Rule` down the columns of a square, then along its rows. It loads all before it stores.
template <int From, int To, auto Rule, class Load, class Store>
HWY_INLINE void transform(const Load& load, const Store& store) {
  std::array<Line<To>, From> columns;
  // Unrolled, the outer loops would spend longer on their 72 addresses than on the arithmetic.
  HWY_UNROLL(1)
  for (int j = 0; j < From; ++j) {
    Line<From> column;
    HWY_UNROLL(6)
    for (int i = 0; i < From; ++i) column[i] = load(i, j);
    columns[j] = Rule(column);
  }
  HWY_UNROLL(1)
  for (int i = 0; i < To; ++i) {
    Line<From> row;
    HWY_UNROLL(6)
    for (int j = 0; j < From; ++j) row[j] = columns[j][i];
    const Line<To> result = Rule(row);
    HWY_UNROLL(6)
    for (int j = 0; j < To; ++j) store(i, j, result[j]);
  }
}

/// Loads and stores a square whose elements lie in successive layers.
template <int Size>
struct Layered {
  float* first;
  int64_t stride;

  HWY_INLINE Vector operator()(int i, int j) const {
    return hn::LoadU(tag, first + (((i * Size) + j) * stride));
  }
  HWY_INLINE void operator()(int i, int j, Vector value) const {
    hn::StoreU(value, tag, first + (((i * Size) + j) * stride));
  }
};

/// Loads and stores a square of pixels. Unless `Whole`, some may lie outside the image.
template <bool Whole>
struct Pixels {
  const Images& images;
  Corner corner;
  int64_t channel;

  HWY_INLINE bool has(int i, int j) const {
    return Whole || images.contains(corner.y + i, corner.x + j);
  }
  HWY_INLINE float* at(int i, int j) const {
    return images.data +
           (images.offset(corner.image, corner.y, corner.x) + channel + images.offset(0, i, j));
  }
  HWY_INLINE Vector operator()(int i, int j) const {
    return has(i, j) ? hn::LoadU(tag, at(i, j)) : hn::Zero(tag);
  }
  HWY_INLINE void operator()(int i, int j, Vector value) const {
    if (has(i, j)) hn::StoreU(value, tag, at(i, j));
  }
};

/// Calls `visit(pixels, layered)` for each window of the block and each vector of its channels.
template <class Visit>
HWY_INLINE void for_each_square(const Block& block, const Panels& stack, const Visit& visit) {
  const Images& images = block.windows.images;
  const int64_t last = block.windows.size - 1;
  Corner corner = block.windows.corner(block.first);
  for (int64_t row = 0; row < stack.rows; ++row, corner = block.windows.after(corner)) {
    const bool whole =
        images.contains(corner.y, corner.x) && images.contains(corner.y + last, corner.x + last);
    for (int64_t column = 0; column < stack.columns; column += lanes) {
      const Layered<input_size> layered{stack.at(0, row, column), stack.layer_stride};
      if (whole) {
        visit(Pixels<true>{images, corner, block.first_column + column}, layered);
      } else {
        visit(Pixels<false>{images, corner, block.first_column + column}, layered);
      }
    }
  }
}

template <int From, int To, auto Rule>
HWY_INLINE void transform_in_place(const Panels& stack) {
  for (int64_t column = 0; column < stack.columns; column += panel_width) {
    float* const panel = stack.at(0, 0, column);
    for (int64_t i = 0; i < stack.rows * panel_width; i += lanes) {
      transform<From, To, Rule>(Layered<From>{panel + i, stack.layer_stride},
                                Layered<To>{panel + i, stack.layer_stride});
    }
  }
}

}  // namespace

void transform_inputs(Block from, Panels to) {
  for_each_square(from, to, [](auto pixels, auto layered) HWY_ATTR {
    transform<input_size, input_size, spread_input>(pixels, layered);
  });
}

void transform_output_gradients(Block from, Panels to) {
  for_each_square(from, to, [](auto pixels, auto layered) HWY_ATTR {
    transform<output_size, input_size, spread_output>(pixels, layered);
  });
}

void restore_outputs(Panels from, Block to) {
  for_each_square(to, from, [](auto pixels, auto layered) HWY_ATTR {
    transform<input_size, output_size, gather_output>(layered, pixels);
  });
}

void transform_filters(Panels filters) {
  transform_in_place<kernel_size, input_size, spread_filter>(filters);
}

void restore_filter_gradients(Panels gradients) {
  transform_in_place<input_size, kernel_size, gather_filter>(gradients);
}

}  // namespace composer::kernels::detail::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail::winograd {

HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_output_gradients);
HWY_EXPORT(restore_outputs);
HWY_EXPORT(transform_filters);
HWY_EXPORT(restore_filter_gradients);

void transform_inputs(Block from, Panels to) { HWY_DYNAMIC_DISPATCH(transform_inputs)(from, to); }

void transform_output_gradients(Block from, Panels to) {
  HWY_DYNAMIC_DISPATCH(transform_output_gradients)(from, to);
}

void restore_outputs(Panels from, Block to) { HWY_DYNAMIC_DISPATCH(restore_outputs)(from, to); }

void transform_filters(Panels filters) { HWY_DYNAMIC_DISPATCH(transform_filters)(filters); }

void restore_filter_gradients(Panels gradients) {
  HWY_DYNAMIC_DISPATCH(restore_filter_gradients)(gradients);
}

}  // namespace composer::kernels::detail::winograd
#endif
