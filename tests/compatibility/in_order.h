#pragma once

#include <type_traits>
#include <utility>

/// Compiles only if `Type{.first = ..., .second = ...}` does, for up to 64 members.
#define IN_ORDER(Type, ...) \
  static_assert(std::is_same_v<decltype(Type{RESCAN(DESIGNATE(Type, __VA_ARGS__))}), Type>)

// A macro cannot call itself, but it can leave a call for the next scan.
#define DESIGNATE(Type, member, ...)               \
  .member = std::declval<decltype(Type::member)>() \
      __VA_OPT__(, DESIGNATE_LATER EMPTY_CALL(Type, __VA_ARGS__))
#define DESIGNATE_LATER() DESIGNATE
#define EMPTY_CALL ()
#define RESCAN(...) RESCAN_16(RESCAN_16(RESCAN_16(RESCAN_16(__VA_ARGS__))))
#define RESCAN_16(...) RESCAN_4(RESCAN_4(RESCAN_4(RESCAN_4(__VA_ARGS__))))
#define RESCAN_4(...) RESCAN_1(RESCAN_1(RESCAN_1(RESCAN_1(__VA_ARGS__))))
#define RESCAN_1(...) __VA_ARGS__
