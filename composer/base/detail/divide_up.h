#pragma once

#include <cstdint>

namespace composer::detail {

/// For a count of at least 0 and a divisor above 0, which may be as large as its type allows.
constexpr int64_t divide_up(int64_t count, int64_t divisor) {
  return (count / divisor) + (count % divisor > 0 ? 1 : 0);
}

}  // namespace composer::detail
