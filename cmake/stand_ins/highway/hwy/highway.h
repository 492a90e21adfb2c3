// An older Highway's header, and what we use of later ones. Like it, this is read once per target.
#include_next <hwy/highway.h>

#ifndef COMPOSER_HIGHWAY_ONCE
#define COMPOSER_HIGHWAY_ONCE

#include <algorithm>
#include <initializer_list>

#ifndef HWY_EXPORT_AND_DYNAMIC_DISPATCH_T
namespace hwy {

/// `table` is laid out as HWY_EXPORT's.
template <class Function>
HWY_INLINE Function chosen_from(std::initializer_list<Function> table) {
  ChosenTarget& chosen = GetChosenTarget();
  if (!chosen.IsInitialized()) chosen.Update(SupportedTargets());
  return table.begin()[chosen.GetIndex()];
}

}  // namespace hwy

#define HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(function)           \
  hwy::chosen_from<decltype(&HWY_STATIC_DISPATCH(function))>( \
      {nullptr, HWY_CHOOSE_TARGET_LIST(function), HWY_CHOOSE_FALLBACK(function)})
#endif

#endif  // COMPOSER_HIGHWAY_ONCE

#ifndef HWY_REGISTERS
#define HWY_REGISTERS (HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32)
#endif

#if defined(COMPOSER_HIGHWAY_PER_TARGET) == defined(HWY_TARGET_TOGGLE)
#ifdef COMPOSER_HIGHWAY_PER_TARGET
#undef COMPOSER_HIGHWAY_PER_TARGET
#else
#define COMPOSER_HIGHWAY_PER_TARGET
#endif

HWY_BEFORE_NAMESPACE();
namespace hwy::HWY_NAMESPACE {
namespace stand_ins {

template <class D>
HWY_API Vec<D> LoadNOr(Vec<D> filler, D d, const TFromD<D>* from, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  TFromD<D> lanes[MaxLanes(D())];
  StoreU(filler, d, lanes);
  std::copy_n(from, std::min(count, Lanes(d)), lanes);
  return LoadU(d, lanes);
#else
  const auto wanted = FirstN(d, std::min(count, Lanes(d)));
  return IfThenElse(wanted, MaskedLoad(wanted, d, from), filler);
#endif
}

template <class D>
HWY_API Vec<D> LoadN(D d, const TFromD<D>* from, size_t count) {
  return stand_ins::LoadNOr(Zero(d), d, from, count);
}

template <class D>
HWY_API void StoreN(Vec<D> values, D d, TFromD<D>* to, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  TFromD<D> lanes[MaxLanes(D())];
  StoreU(values, d, lanes);
  std::copy_n(lanes, std::min(count, Lanes(d)), to);
#else
  BlendedStore(values, FirstN(d, std::min(count, Lanes(d))), d, to);
#endif
}

template <class D>
HWY_API TFromD<D> ReduceSum(D d, Vec<D> values) {
  return GetLane(SumOfLanes(d, values));
}

template <class D>
HWY_API TFromD<D> ReduceMax(D d, Vec<D> values) {
  return GetLane(MaxOfLanes(d, values));
}

}  // namespace stand_ins

// A qualified name reaches these only if Highway has no operation of that name.
using namespace stand_ins;

}  // namespace hwy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
