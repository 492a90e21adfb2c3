#include <composer/base/random.h>

#include <utility>

#include <composer/base/detail/feistel.h>

namespace composer {

Permutation::Permutation(int64_t size, RandomKey key)
    : size_(static_cast<uint64_t>(size)), key_(key), half_bits_(detail::feistel_half_bits(size_)) {}

// A Feistel network permutes a power of four; repeating it until the result is in range permutes
// the range (Black and Rogaway, 2002).
int64_t Permutation::operator[](int64_t position) const {
  constexpr uint64_t rounds = detail::feistel_rounds;
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  auto index = static_cast<uint64_t>(position);
  do {
    uint64_t left = index >> half_bits_;
    uint64_t right = index & mask;
    for (uint64_t round = 0; round < rounds; ++round) {
      const uint64_t noise = RandomKey(key_.bits() + (right * rounds) + round).bits();
      left = std::exchange(right, left ^ (noise & mask));
    }
    index = left << half_bits_ | right;
  } while (index >= size_);
  return static_cast<int64_t>(index);
}

}  // namespace composer
