#include <composer/distributed/detail/reduce_rows.h>

#include <algorithm>
#include <array>
#include <functional>

#include <ATen/OpMathType.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

template <class Action>
void with_number(at::ScalarType type, const Action& action) {
  switch (type) {
    case at::kFloat:
      return action(float{});
    case at::kDouble:
      return action(double{});
    case at::kHalf:
      return action(at::Half{});
    case at::kBFloat16:
      return action(at::BFloat16{});
    case at::kLong:
      return action(int64_t{});
    case at::kInt:
      return action(int32_t{});
    case at::kByte:
      return action(uint8_t{});
    default:
      throw Error("ranks cannot combine tensors of type {}", c10::toString(type));
  }
}

template <class Number, class Combine>
void fold(std::span<std::byte* const> rows, std::byte* result, int64_t count, Combine combine) {
  using Wide = at::opmath_type<Number>;
  constexpr int64_t block = 1024;
  std::array<Wide, block> totals;
  for (int64_t start = 0; start < count; start += block) {
    const int64_t length = std::min(block, count - start);
    const auto numbers = [&](std::byte* row) { return reinterpret_cast<Number*>(row) + start; };
    std::copy_n(numbers(rows.front()), length, totals.begin());
    for (std::byte* row : rows.subspan(1)) {
      const Number* next = numbers(row);
      for (int64_t i = 0; i < length; ++i) totals[i] = combine(totals[i], Wide(next[i]));
    }
    std::copy_n(totals.begin(), length, numbers(result));
  }
}

}  // namespace

void reduce_rows(std::span<std::byte* const> rows, std::byte* result, int64_t count,
                 at::ScalarType type, Reduction reduction) {
  with_number(type, [&]<class Number>(Number /*tag*/) {
    if (reduction == Reduction::sum) {
      fold<Number>(rows, result, count, std::plus{});
    } else {
      fold<Number>(rows, result, count, [](auto a, auto b) { return std::max(a, b); });
    }
  });
}

void check_reducible(at::ScalarType type) {
  with_number(type, [](auto /*tag*/) {});
}

}  // namespace composer::detail
