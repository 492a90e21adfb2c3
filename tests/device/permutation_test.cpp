#include <composer/data/detail/device_permutation.h>

#include <tests/device/test_device.h>

namespace composer::test::permutation_test {

TEST_CASE("a device computes the host's permutation") {
  for (const int64_t size : {1, 2, 7, 255, 256, 257, 1025, 60'000}) {
    CAPTURE(size);
    const RandomKey key = RandomKey(5).with(size);
    const Permutation order(size, key);
    std::vector<int64_t> expected(size);
    for (int64_t i = 0; i < size; ++i) expected[i] = order[i];
    CHECK(detail::permutation_on(test_device(), size, key).cpu().equal(at::tensor(expected)));
  }
}

}  // namespace composer::test::permutation_test
