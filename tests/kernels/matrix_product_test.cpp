#include <array>
#include <limits>

#include <ATen/ATen.h>
#include <torch/utils.h>

#include <composer/base/random.h>
#include <composer/kernels/matrix_product.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::matrix_product_test {
namespace {

/// Cut from a larger matrix of NaN, so that a read beyond it spoils the result.
at::Tensor random_matrix(int64_t rows, int64_t columns, bool transposed) {
  if (transposed) return random_matrix(columns, rows, false).t();
  return at::full({rows + 2, columns + 3}, std::numeric_limits<float>::quiet_NaN())
      .slice(0, 1, rows + 1)
      .slice(1, 1, columns + 1)
      .normal_();
}

/// `variant` counts through both layouts of each factor and the three kinds of start.
void check_product(int64_t rows, int64_t depth, int64_t columns, int variant) {
  INFO(rows, " x ", depth, " x ", columns, ", variant ", variant);
  const at::Tensor left = random_matrix(rows, depth, variant % 2 == 1);
  const at::Tensor right = random_matrix(depth, columns, variant / 2 % 2 == 1);
  at::Tensor result = at::randn({rows, columns});
  const at::Tensor start = std::array{at::Tensor(), at::randn({columns}), result}[variant / 4 % 3];
  at::Tensor exact = left.to(at::kDouble).mm(right.to(at::kDouble));
  if (start.defined()) exact += start;
  kernels::simd_matrix_product(left, right, start, result);
  CHECK(error_of(result, exact) <= 2e-6);
}

}  // namespace

TEST_CASE("products match float64, on random shapes, layouts and starts") {
  torch::manual_seed(0);
  RandomStream random(RandomKey(1));
  on_each_instruction_set([&] {
    for (int variant = 0; variant < 12; ++variant) {
      for (const int64_t most_rows : {4, 16, 200}) {
        check_product(1 + random.below(most_rows), 1 + random.below(300), 1 + random.below(300),
                      variant);
      }
    }
  });
}

TEST_CASE("products that span several blocks and threads match float64") {
  torch::manual_seed(0);
  on_each_instruction_set([] {
    for (int variant = 0; variant < 12; ++variant) {
      check_product(7, 130, 2100, variant);
      check_product(variant % 3 == 0 ? 40 : 301, 523, variant % 3 == 0 ? 2100 : 70, variant);
    }
  });
}

TEST_CASE("factors may be expanded or overlap, and nothing beside the result is written") {
  torch::manual_seed(0);
  const at::Tensor values = at::randn({2000});
  const std::array<std::array<int64_t, 2>, 5> all_strides{{{0, 1}, {1, 0}, {1, 1}, {3, 1}, {1, 3}}};
  on_each_instruction_set([&] {
    for (const int64_t rows : {1, 5, 19}) {
      for (const auto& left_strides : all_strides) {
        for (const auto& right_strides : all_strides) {
          const at::Tensor left = values.as_strided({rows, 259}, left_strides);
          const at::Tensor right = values.as_strided({259, 71}, right_strides, 500);
          const at::Tensor surround = at::ones({rows + 12, 71});
          at::Tensor result = surround.slice(0, 6, -6);
          kernels::simd_matrix_product(left, right, {}, result);
          const at::Tensor a = left.to(at::kDouble);
          const at::Tensor b = right.to(at::kDouble);
          // Such terms may cancel in every sum alike, so the bound is relative to their sizes.
          CHECK(((result - a.mm(b)).abs() / a.abs().mm(b.abs())).max().item<double>() <= 1e-5);
          result.fill_(1);
          CHECK((surround == 1).all().item<bool>());
        }
      }
    }
  });
}

TEST_CASE("what our kernels cannot multiply goes to ATen") {
  torch::manual_seed(0);
  const at::Tensor left = at::randn({4, 128}).slice(1, 0, 128, 2);
  const at::Tensor right = at::randn({64, 64});
  CHECK_FALSE(kernels::has_faster_product(left, right));
  CHECK(kernels::matrix_product(left, right).equal(left.mm(right)));
  CHECK(kernels::has_faster_product(left.contiguous(), right));
  CHECK_FALSE(kernels::has_faster_product(left.to(at::kDouble), right.to(at::kDouble)));
}

}  // namespace composer::test::matrix_product_test
