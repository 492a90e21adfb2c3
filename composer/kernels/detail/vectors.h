// Whole vectors of floats, and the shorter one at the end of a row. Like Highway's own header,
// which comes before it, this is read once for each instruction set.
#if defined(COMPOSER_VECTORS_PER_TARGET) == defined(HWY_TARGET_TOGGLE)
#ifdef COMPOSER_VECTORS_PER_TARGET
#undef COMPOSER_VECTORS_PER_TARGET
#else
#define COMPOSER_VECTORS_PER_TARGET
#endif

#include <cstdint>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE::vectors {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag tag;
inline constexpr int64_t lanes = hn::MaxLanes(tag);

HWY_INLINE Vector all(float value) { return hn::Set(tag, value); }

/// Calls `visit(offset, count)` for each vector of so many values. Only the last may be short.
template <class Visit>
HWY_INLINE void for_each_vector(int64_t size, const Visit& visit) {
  int64_t offset = 0;
  HWY_UNROLL(2)
  for (; offset + lanes <= size; offset += lanes) visit(offset, lanes);
  if (offset < size) visit(offset, size - offset);
}

/// `D` has as many lanes as `Tag`.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, int64_t count) {
  return count == lanes ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> values, D d, hn::TFromD<D>* to, int64_t count) {
  count == lanes ? hn::StoreU(values, d, to) : hn::StoreN(values, d, to, count);
}

HWY_INLINE Vector load(const float* from, int64_t count, float filler = 0) {
  return count == lanes ? hn::LoadU(tag, from) : hn::LoadNOr(all(filler), tag, from, count);
}

HWY_INLINE void store(Vector values, float* to, int64_t count) { store(values, tag, to, count); }

/// Transposes a square of 4 x 4. The strides are those of the rows.
HWY_INLINE void transpose_four(const float* from, int64_t from_stride, float* to,
                               int64_t to_stride) {
  constexpr hn::FixedTag<float, 4> four;
  const auto row = [&](int index)
                       HWY_ATTR { return hn::LoadU(four, from + (index * from_stride)); };
  const auto low_01 = hn::InterleaveLower(four, row(0), row(1));
  const auto high_01 = hn::InterleaveUpper(four, row(0), row(1));
  const auto low_23 = hn::InterleaveLower(four, row(2), row(3));
  const auto high_23 = hn::InterleaveUpper(four, row(2), row(3));
  hn::StoreU(hn::ConcatLowerLower(four, low_23, low_01), four, to);
  hn::StoreU(hn::ConcatUpperUpper(four, low_23, low_01), four, to + to_stride);
  hn::StoreU(hn::ConcatLowerLower(four, high_23, high_01), four, to + (2 * to_stride));
  hn::StoreU(hn::ConcatUpperUpper(four, high_23, high_01), four, to + (3 * to_stride));
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE::vectors
HWY_AFTER_NAMESPACE();

#endif
