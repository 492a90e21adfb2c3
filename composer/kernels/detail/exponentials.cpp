#include <composer/kernels/detail/exponentials.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/exponentials.cpp"
#include <hwy/foreach_target.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

using namespace vectors;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// For x up to 80. It is 0 below e^-50, so that no later product meets a slow subnormal number.
/// Highway's own would turn NaN into 0, and hide a run that has diverged.
HWY_INLINE Vector exp(Vector x) {
  constexpr hn::RebindToSigned<Tag> integers;
  // Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
  const Vector rounder = all(12582912.0F + 127);
  const Vector shifted = hn::MulAdd(x, all(std::numbers::log2e_v<float>), rounder);
  const Vector power = hn::Sub(shifted, rounder);
  // ln 2 in two parts, of which the first multiplies exactly.
  const Vector rest =
      hn::NegMulAdd(power, all(-2.12194440e-4F), hn::NegMulAdd(power, all(355.0F / 512), x));
  Vector series = all(1.0F / 720);
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, rest, all(term));
  }
  const Vector scale = hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, all(-50)), hn::Mul(series, scale));
}

size_t first_place_of(float value, std::span<const float> row) {
  size_t i = 0;
  while (i + lanes <= row.size() &&
         hn::AllFalse(tag, hn::Eq(hn::LoadU(tag, &row[i]), all(value)))) {
    i += lanes;
  }
  return std::ranges::find(row.subspan(i), value) - row.subspan(i).begin() + i;
}

constexpr float gelu_linear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
constexpr float gelu_cubic = 0.044715F * gelu_linear;

/// GELU is x times this, since (1 + tanh(u)) / 2 is the sigmoid of 2u.
HWY_INLINE Vector gelu_gate(Vector x) {
  const Vector argument =
      hn::Mul(x, hn::NegMulSub(hn::Mul(x, x), all(gelu_cubic), all(gelu_linear)));
  const Vector gate = hn::Div(all(1), hn::Add(all(1), exp(hn::Min(argument, all(50)))));
  return hn::IfThenZeroElse(hn::Gt(argument, all(50)), gate);
}

}  // namespace

RowScore score_row(std::span<float> logits, RowTarget target, bool differentiate) {
  float* const row = logits.data();
  const size_t size = logits.size();
  Vector greatest = all(-infinity);
  Vector sums = hn::Zero(tag);
  for_each_vector(size, [&](int64_t i, int64_t count) HWY_ATTR {
    greatest = hn::Max(greatest, load(row + i, count, -infinity));
    sums = hn::Add(sums, load(row + i, count));
  });
  const float top = hn::ReduceMax(tag, greatest);
  // A row of NaN has no greatest.
  const size_t likeliest = first_place_of(top, logits) % size;
  const float spread = target.smoothing / static_cast<float>(size);
  float shortfall = (1 - target.smoothing) * (top - row[target.label]);
  if (spread > 0) shortfall += (target.smoothing * top) - (spread * hn::ReduceSum(tag, sums));

  sums = hn::Zero(tag);
  for_each_vector(size, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vector odds = exp(hn::Sub(load(row + i, count, -infinity), all(top)));
    sums = hn::Add(sums, odds);
    store(odds, row + i, count);
  });
  const float total = hn::ReduceSum(tag, sums);

  if (differentiate) {
    const Vector scale = all(target.weight / total);
    const Vector wanted = all(target.weight * spread);
    for_each_vector(size, [&](int64_t i, int64_t count) HWY_ATTR {
      store(hn::MulSub(load(row + i, count), scale, wanted), row + i, count);
    });
    row[target.label] -= target.weight * (1 - target.smoothing);
  }
  return {std::log(total) + shortfall, static_cast<int64_t>(likeliest)};
}

void gelu_values(std::span<const float> input, float* output) {
  for_each_vector(input.size(), [&](int64_t i, int64_t count) HWY_ATTR {
    const Vector x = load(&input[i], count);
    store(hn::Mul(x, gelu_gate(x)), output + i, count);
  });
}

void gelu_gradients(std::span<const float> input, const float* output_gradient, float* gradient) {
  for_each_vector(input.size(), [&](int64_t i, int64_t count) HWY_ATTR {
    const Vector x = load(&input[i], count);
    const Vector gate = gelu_gate(x);
    const Vector pace = hn::MulAdd(hn::Mul(x, x), all(3 * gelu_cubic), all(gelu_linear));
    const Vector slope = hn::MulAdd(hn::Mul(hn::NegMulAdd(gate, gate, gate), x), pace, gate);
    store(hn::Mul(slope, load(output_gradient + i, count)), gradient + i, count);
  });
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(score_row);
HWY_EXPORT(gelu_values);
HWY_EXPORT(gelu_gradients);

RowScore score_row(std::span<float> logits, RowTarget target, bool differentiate) {
  return HWY_DYNAMIC_DISPATCH(score_row)(logits, target, differentiate);
}

void gelu_values(std::span<const float> input, float* output) {
  HWY_DYNAMIC_DISPATCH(gelu_values)(input, output);
}

void gelu_gradients(std::span<const float> input, const float* output_gradient, float* gradient) {
  HWY_DYNAMIC_DISPATCH(gelu_gradients)(input, output_gradient, gradient);
}

}  // namespace composer::kernels::detail
#endif
