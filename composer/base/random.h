// Randomness is a function of seed, purpose and position. Nothing here has hidden state, so a draw
// depends on neither threads, evaluation nor resume.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include <composer/base/export.h>

namespace composer {

/// Names one independent stream: `RandomKey(seed).with("crop").with(epoch).with(sample)`.
class RandomKey {
 public:
  constexpr explicit RandomKey(uint64_t seed = 0) : bits_(mix(seed)) {}

  /// The key of one part of this stream. The order of the calls matters.
  constexpr RandomKey with(int64_t position) const {
    return RandomKey(bits_ ^ mix(~static_cast<uint64_t>(position)));
  }
  constexpr RandomKey with(std::string_view purpose) const {
    RandomKey key = with(-1 - static_cast<int64_t>(purpose.size()));
    for (const char letter : purpose) key = key.with(static_cast<unsigned char>(letter));
    return key;
  }

  /// Uniformly distributed; also a seed for other generators.
  constexpr uint64_t bits() const { return bits_; }

 private:
  // One step of SplitMix64 (Steele, Lea and Flood, 2014).
  static constexpr uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t bits_;
};

/// The draws of one key, the same on every platform. Also a standard random bit generator.
class RandomStream {
 public:
  using result_type = uint64_t;

  constexpr explicit RandomStream(RandomKey key) : key_(key) {}

  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return std::numeric_limits<uint64_t>::max(); }
  constexpr uint64_t operator()() { return key_.with(position_++).bits(); }

  /// In [0, 1).
  constexpr double uniform() { return static_cast<double>((*this)() >> 11) * 0x1p-53; }
  /// In [0, bound), for a bound above 0.
  constexpr int64_t below(int64_t bound) {
    return static_cast<int64_t>((*this)() % static_cast<uint64_t>(bound));
  }

 private:
  RandomKey key_;
  int64_t position_ = 0;
};

/// A shuffle of [0, size) that is computed one position at a time, so it takes no memory and can
/// start anywhere.
class COMPOSER_API Permutation {
 public:
  Permutation(int64_t size, RandomKey key);

  /// `position` must be in [0, size), which is not checked.
  int64_t operator[](int64_t position) const;

 private:
  uint64_t size_;
  RandomKey key_;
  int half_bits_;
};

}  // namespace composer
