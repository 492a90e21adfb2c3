#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <ATen/ATen.h>
#include <torch/autograd.h>
#include <torch/utils.h>

#include <composer/base/random.h>
#include <composer/kernels/pooling.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::pooling_test {

using kernels::PoolingKind;
using kernels::PoolingOptions;

namespace {

at::Tensor images(at::IntArrayRef shape) {
  return at::randn(shape).contiguous(at::MemoryFormat::ChannelsLast);
}

/// float64 takes ATen's path.
void check_against_float64(const at::Tensor& x, const PoolingOptions& options) {
  INFO(c10::str(x.sizes()), ", kind ", static_cast<int>(options.kind), ", size ",
       options.kernel_size, ", stride ", options.stride, ", padding ", options.padding, ", or to ",
       options.height, " x ", options.width);
  const auto solve = [&](at::ScalarType type) {
    const auto leaves = variables_of({x}, type);
    const at::Tensor y = kernels::pool2d(leaves[0], options);
    CHECK(is_ours(y) == (type == at::kFloat));
    return with_two_derivatives(y, leaves);
  };
  const auto ours = solve(at::kFloat);
  // A sum over a window rounds by about its side times epsilon.
  const double rounding = options.kernel_size * std::numeric_limits<float>::epsilon();
  check_all_close(ours, solve(at::kDouble), std::max(1e-6, rounding));
  const c10::InferenceMode evaluation;
  CHECK(kernels::pool2d(x, options).equal(ours.back()));
}

}  // namespace

TEST_CASE("pooling matches float64 in two derivatives, on random shapes and each instruction set") {
  RandomStream random(RandomKey(1));
  const auto between = [&](int64_t least, int64_t most) -> int64_t {
    return least + random.below(most - least + 1);
  };
  torch::manual_seed(1);
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 60; ++trial) {
      const int64_t size = trial < 3 ? 16 : between(1, 5);
      const int64_t padding = between(0, size / 2);
      const int64_t least_side = std::max<int64_t>(size - (2 * padding), 1);
      check_against_float64(
          images({between(1, 3), between(8, 40), between(least_side, 19), between(least_side, 19)}),
          {static_cast<PoolingKind>(trial % 3), size, between(1, 4), padding, between(1, 9),
           between(1, 9)});
    }
  });
}

TEST_CASE("large images are pooled rightly however many threads share them") {
  torch::manual_seed(1);
  const at::Tensor x = images({1, 24, 113, 111}) + 3;
  on_each_thread_count([&] {
    check_against_float64(x, {PoolingKind::max, 3, 2, 1});
    check_against_float64(x, {PoolingKind::average, 2});
    check_against_float64(x, {PoolingKind::adaptive_average});
  });
}

TEST_CASE("ties and values that are not finite go where they do in ATen") {
  torch::manual_seed(1);
  const at::Tensor x = images({2, 19, 9, 8}).relu();
  const double infinity = std::numeric_limits<double>::infinity();
  for (const double poison : {std::nan(""), infinity, -infinity}) {
    x.masked_fill_(at::rand_like(x) < 0.05, poison);
  }
  x[1].slice(1, 0, 5).fill_(-infinity);
  on_each_instruction_set([&] {
    for (const PoolingKind kind : {PoolingKind::max, PoolingKind::average}) {
      const auto leaves = variables_of({x, x}, at::kFloat);
      const at::Tensor ours = kernels::pool2d(leaves[0], {kind, 3, 2, 1});
      const at::Tensor theirs = kernels::pool2d_reference(leaves[1], {kind, 3, 2, 1});
      CHECK(ours.allclose(theirs, 1e-6, 1e-6, /*equal_nan=*/true));
      const at::Tensor dy = at::randn_like(ours);
      dy[0][0][1][1] = infinity;
      const auto gradients = torch::autograd::grad({ours, theirs}, leaves, {dy, dy});
      CHECK(gradients[0].allclose(gradients[1], 1e-6, 1e-6));
    }
  });
}

TEST_CASE("other poolings take ATen's path, and get its errors") {
  const at::Tensor x = images({2, 8, 20, 20}).requires_grad_();
  CHECK(!is_ours(kernels::pool2d(x, {PoolingKind::max, 17})));
  CHECK(!is_ours(kernels::pool2d(x.contiguous(), {})));
  CHECK(!is_ours(kernels::pool2d(x[0], {})));
  CHECK_THROWS_AS(kernels::pool2d(x, {PoolingKind::average, 21}), c10::Error);
  CHECK_THROWS_AS(kernels::pool2d(x, {PoolingKind::max, 2, 0}), c10::Error);
  CHECK_THROWS_AS(kernels::pool2d(x, {PoolingKind::max, 2, 2, 2}), c10::Error);
}

}  // namespace composer::test::pooling_test
