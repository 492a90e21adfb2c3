// The shape of a Permutation's network, which a GPU must follow to compute the same order.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace composer::detail {

constexpr int feistel_rounds = 6;

constexpr int feistel_half_bits(uint64_t size) {
  // Narrow halves need more rounds than that to look uniform, so small sizes use a wider network.
  constexpr int least = 4;
  return std::max(least, (64 - std::countl_zero(size - 1) + 1) / 2);
}

}  // namespace composer::detail
