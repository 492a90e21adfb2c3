#include <array>
#include <cmath>
#include <set>

#include <composer/base/random.h>

#include <tests/support/test.h>

namespace composer::test::random_test {

TEST_CASE("keys differ by seed, purpose, position and order") {
  const RandomKey key(1);
  const std::set<uint64_t> bits{key.bits(),
                                RandomKey(2).bits(),
                                key.with(0).bits(),
                                key.with("").bits(),
                                key.with("ab").bits(),
                                key.with("a").with("b").bits(),
                                key.with(1).with(2).bits(),
                                key.with(2).with(1).bits()};
  CHECK(bits.size() == 8);
  // SplitMix64's published first output for the seed 1234567.
  CHECK(RandomKey(1234567).bits() == 6457827717110365317ULL);
}

TEST_CASE("uniform draws have the moments of a uniform distribution") {
  RandomStream stream(RandomKey(3));
  constexpr int draws = 100'000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < draws; ++i) {
    const double x = stream.uniform();
    sum += x;
    squares += x * x;
  }
  CHECK(std::abs((sum / draws) - 0.5) < 0.004);
  CHECK(std::abs((squares / draws) - (1.0 / 3)) < 0.004);
}

TEST_CASE("a permutation visits every index once") {
  for (const int64_t size : {1, 2, 7, 256, 257, 5000}) {
    const Permutation permutation(size, RandomKey(9));
    std::set<int64_t> seen;
    for (int64_t i = 0; i < size; ++i) seen.insert(permutation[i]);
    CHECK(std::ssize(seen) == size);
    CHECK(*seen.begin() == 0);
    CHECK(*seen.rbegin() == size - 1);
  }
}

TEST_CASE("every pair of indices is equally likely to come first") {
  constexpr int keys = 20'000;
  std::array<std::array<int, 5>, 5> counts{};
  for (int key = 0; key < keys; ++key) {
    const Permutation permutation(5, RandomKey(key));
    ++counts.at(permutation[0]).at(permutation[1]);
  }
  double chi_squared = 0;
  for (size_t i = 0; i < 5; ++i) {
    for (size_t j = 0; j < 5; ++j) {
      if (i != j) chi_squared += std::pow(counts[i][j] - (keys / 20.0), 2) / (keys / 20.0);
    }
  }
  CHECK(chi_squared < 43.8);  // The 99.9% point for 19 degrees of freedom.
}

}  // namespace composer::test::random_test
