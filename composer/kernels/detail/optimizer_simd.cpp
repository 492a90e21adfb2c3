// An update is bound by memory, so each weight, gradient and moment is read once and written at
// most once. Highway compiles this file once for each instruction set.
#include <composer/kernels/detail/optimizer_simd.h>

#include <limits>
#include <utility>
#include <variant>

#include <composer/kernels/detail/simd_targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "composer/kernels/detail/optimizer_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

HWY_INLINE Vector splat(double value) { return hn::Set(Floats(), static_cast<float>(value)); }

// One vector's worth of every array. Only the last of a range is not `whole`.
template <bool whole>
struct Window {
  int64_t offset;
  size_t lanes;

  HWY_INLINE Vector load(const float* array) const {
    return whole ? hn::LoadU(Floats(), array + offset) : hn::LoadN(Floats(), array + offset, lanes);
  }

  HWY_INLINE void store(Vector vector, float* array) const {
    if constexpr (whole) {
      hn::StoreU(vector, Floats(), array + offset);
    } else {
      hn::StoreN(vector, Floats(), array + offset, lanes);
    }
  }

  // moment <- keep moment + term. The moment of a dead unit would decay into the subnormal numbers
  // and stay there, which slows some CPUs many times over, so those become zero.
  HWY_INLINE Vector accumulate(float* moment, double keep, Vector term) const {
    const Vector sum = hn::MulAdd(splat(keep), load(moment), term);
    const auto subnormal = hn::Lt(hn::Abs(sum), splat(std::numeric_limits<float>::min()));
    store(hn::IfThenZeroElse(subnormal, sum), moment);
    return sum;
  }

  HWY_INLINE Vector average(float* moment, double keep, Vector sample) const {
    return accumulate(moment, keep, hn::Mul(splat(1 - keep), sample));
  }
};

// Each `step` updates the moments, and returns the amount to subtract from the weights.

template <bool whole>
HWY_INLINE Vector step(const SgdRule& rule, const UpdateArrays& arrays, Window<whole> window,
                       Vector gradient) {
  if (rule.momentum != 0) {
    const Vector term = hn::Mul(splat(rule.gradient_share), gradient);
    const Vector velocity = window.accumulate(arrays.moments[0], rule.momentum, term);
    gradient = rule.nesterov ? hn::MulAdd(splat(rule.momentum), velocity, gradient) : velocity;
  }
  return hn::Mul(splat(rule.lr), gradient);
}

template <bool whole>
HWY_INLINE Vector step(const AdamRule& rule, const UpdateArrays& arrays, Window<whole> window,
                       Vector gradient) {
  const Vector mean = window.average(arrays.moments[0], rule.beta1, gradient);
  Vector square = window.average(arrays.moments[1], rule.beta2, hn::Mul(gradient, gradient));
  if (rule.amsgrad) {
    square = hn::Max(window.load(arrays.moments[2]), square);
    window.store(square, arrays.moments[2]);
  }
  const Vector divisor = hn::MulAdd(splat(rule.root_scale), hn::Sqrt(square), splat(rule.eps));
  return hn::Div(hn::Mul(splat(rule.step_size), mean), divisor);
}

template <bool whole>
HWY_INLINE Vector step(const RmsPropRule& rule, const UpdateArrays& arrays, Window<whole> window,
                       Vector gradient) {
  Vector variance = window.average(arrays.moments[0], rule.alpha, hn::Mul(gradient, gradient));
  if (rule.centered) {
    const Vector mean = window.average(arrays.moments[1], rule.alpha, gradient);
    variance = hn::ZeroIfNegative(hn::NegMulAdd(mean, mean, variance));
  }
  gradient = hn::Div(gradient, hn::Add(hn::Sqrt(variance), splat(rule.eps)));
  if (rule.momentum != 0) {
    gradient = window.accumulate(arrays.moments[rule.centered ? 2 : 1], rule.momentum, gradient);
  }
  return hn::Mul(splat(rule.lr), gradient);
}

template <class Rule, bool whole>
HWY_INLINE void update_window(const Rule& rule, const UpdateArrays& arrays, Window<whole> window) {
  const Vector value = window.load(arrays.value);
  const Vector gradient = hn::MulAdd(splat(rule.decay.l2), value, window.load(arrays.gradient));
  const Vector change = step(rule, arrays, window, gradient);
  window.store(hn::MulSub(splat(rule.decay.shrink), value, change), arrays.value);
}

template <class Rule>
void update_range(const Rule& shared_rule, const UpdateArrays& shared_arrays, int64_t begin,
                  int64_t end) {
  // No store can alias these copies, so what derives from them is computed outside the loop.
  const Rule rule = shared_rule;
  const UpdateArrays arrays = shared_arrays;
  const size_t lanes = hn::Lanes(Floats());
  for (; std::cmp_greater_equal(end - begin, lanes); begin += lanes) {
    update_window(rule, arrays, Window<true>{begin, lanes});
  }
  if (begin < end) {
    update_window(rule, arrays, Window<false>{begin, static_cast<size_t>(end - begin)});
  }
}

}  // namespace
}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {
namespace {

template <class Rule>
void dispatch(const Rule& rule, const UpdateArrays& arrays, int64_t begin, int64_t end) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(update_range<Rule>)(rule, arrays, begin, end);
}

}  // namespace

void update_elements(const UpdateRule& rule, const UpdateArrays& arrays, int64_t begin,
                     int64_t end) {
  std::visit([&](const auto& chosen) { dispatch(chosen, arrays, begin, end); }, rule);
}

}  // namespace composer::kernels::detail
#endif
