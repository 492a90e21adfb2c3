// RandomKey's arithmetic on tensors, so that a device can draw what the host does. ATen has little
// arithmetic for uint64, but that of int64 wraps around to the same bits.
#pragma once

#include <bit>
#include <cstdint>

#include <ATen/ATen.h>

namespace composer::detail {

inline int64_t as_signed(uint64_t bits) { return std::bit_cast<int64_t>(bits); }

inline at::Tensor xor_shifted(const at::Tensor& x, int shift) {
  return x ^ (x.bitwise_right_shift(shift) & as_signed(~uint64_t{0} >> shift));
}

/// `RandomKey(seed).bits()` of each seed.
inline at::Tensor key_bits(const at::Tensor& seeds) {
  at::Tensor x = seeds + as_signed(0x9e3779b97f4a7c15);
  x = xor_shifted(x, 30) * as_signed(0xbf58476d1ce4e5b9);
  x = xor_shifted(x, 27) * as_signed(0x94d049bb133111eb);
  return xor_shifted(x, 31);
}

}  // namespace composer::detail
