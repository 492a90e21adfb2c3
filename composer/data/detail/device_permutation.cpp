#include <composer/data/detail/device_permutation.h>

#include <utility>

#include <ATen/ATen.h>

#include <composer/base/detail/feistel.h>
#include <composer/kernels/detail/random_bits.h>

namespace composer::detail {
namespace {

/// Where the network takes each number of twice that many bits.
at::Tensor feistel_network(at::Device device, int half_bits, RandomKey key) {
  const auto count_to = [&](int64_t end) {
    return at::arange(end, at::device(device).dtype(at::kLong));
  };
  const int64_t halves = int64_t{1} << half_bits;
  const at::Tensor seeds = count_to(halves * feistel_rounds) + as_signed(key.bits());
  const at::Tensor noise = (key_bits(seeds) & (halves - 1)).view({halves, feistel_rounds});

  at::Tensor right = count_to(halves * halves);
  at::Tensor left = right.bitwise_right_shift(half_bits);
  right.bitwise_and_(halves - 1);
  for (int round = 0; round < feistel_rounds; ++round) {
    left ^= noise.select(1, round).index_select(0, right);
    std::swap(left, right);
  }
  return right.add_(left, /*alpha=*/halves);
}

}  // namespace

at::Tensor permutation_on(at::Device device, int64_t size, RandomKey key) {
  at::Tensor next = feistel_network(device, feistel_half_bits(size), key);
  // A walk ends at the first number below `size`. Each pass doubles the steps of those that have
  // not ended, so the host knows how many passes are enough without looking.
  const int64_t outside = next.numel() - size;
  for (int64_t steps = 1; steps <= outside; steps *= 2) {
    next = at::where(next < size, next, next.index_select(0, next));
  }
  return next.slice(0, 0, size);
}

}  // namespace composer::detail
