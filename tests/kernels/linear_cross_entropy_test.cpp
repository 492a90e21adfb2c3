#include <cmath>
#include <limits>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/autograd.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/kernels/linear_cross_entropy.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::linear_cross_entropy_test {
namespace {

struct Problem {
  Problem(int64_t rows, int64_t width, int64_t classes, bool has_bias, double smoothing) {
    torch::manual_seed(rows);
    leaves = {at::randn({rows, width}), at::randn({classes, width}) / std::sqrt(width)};
    if (has_bias) leaves.push_back(at::randn({classes}));
    for (at::Tensor& leaf : leaves) leaf.requires_grad_();
    targets = {at::randint(classes, {rows}, at::kLong), at::randint(3, {rows}, at::kFloat) / 2,
               smoothing};
    targets.weights[0] = 1;
  }

  kernels::CrossEntropies fused() const {
    return kernels::linear_cross_entropies(leaves[0], leaves[1],
                                           leaves.size() > 2 ? leaves[2] : at::Tensor(), targets);
  }

  at::Tensor exact_logits() const {
    const at::Tensor product = leaves[0].to(at::kDouble).mm(leaves[1].to(at::kDouble).t());
    return leaves.size() > 2 ? product + leaves[2] : product;
  }

  void check(const kernels::CrossEntropies& ours, double tolerance) const {
    const at::Tensor each = at::cross_entropy_loss(exact_logits(), targets.labels, {},
                                                   at::Reduction::None, -100, targets.smoothing);
    const at::Tensor sum = (each * targets.weights).sum();
    CHECK(error_of(ours.sum, sum) <= tolerance);
    CHECK(error_of(ours.each, each * (targets.weights != 0)) <= tolerance);
    const auto gradients = torch::autograd::grad({ours.sum * 3}, leaves);
    const auto exact = torch::autograd::grad({sum * 3}, leaves);
    check_all_close(gradients, exact, tolerance);
  }

  std::vector<at::Tensor> leaves;
  kernels::WeightedLabels targets;
};

}  // namespace

TEST_CASE("the fused cross-entropy and its gradients match float64") {
  on_each_instruction_set([] {
    for (const Problem& problem :
         {Problem(1, 1, 1, false, 0), Problem(5, 3, 2, true, 0.1), Problem(37, 40, 67, true, 0),
          Problem(64, 33, 259, false, 0.2)}) {
      const kernels::CrossEntropies ours = problem.fused();
      problem.check(ours, 3e-6);
      CHECK(
          ours.likeliest.equal(problem.exact_logits().argmax(1) * (problem.targets.weights != 0)));
    }
  });
}

TEST_CASE("gradients add up over several chunks") {
  const Problem problem(1000, 32, 8200, true, 0.1);
  REQUIRE(problem.targets.weights.count_nonzero().item<int64_t>() > 512);
  problem.check(problem.fused(), 3e-6);
}

TEST_CASE("under autocast the products are in bf16 and the loss in fp32") {
  const Problem problem(40, 32, 100, true, 0.1);
  at::autocast::set_autocast_enabled(at::kCPU, true);
  const kernels::CrossEntropies ours = problem.fused();
  at::autocast::set_autocast_enabled(at::kCPU, false);
  CHECK((ours.sum.scalar_type() == at::kFloat));
  CHECK_FALSE(ours.each.allclose(problem.fused().each, 1e-5));
  problem.check(ours, 2e-2);
}

TEST_CASE("rows that do not count change nothing, and NaN in one that does shows") {
  Problem problem(8, 4, 50, false, 0);
  problem.targets.weights[1] = 0;
  const at::Tensor before = problem.fused().sum;
  problem.leaves[0].detach()[1] = std::numeric_limits<float>::quiet_NaN();
  CHECK(problem.fused().sum.equal(before));
  problem.targets.weights[1] = 1;
  CHECK(problem.fused().sum.isnan().item<bool>());

  problem.targets.weights.zero_();
  const at::Tensor nothing = problem.fused().sum;
  CHECK(nothing.item<float>() == 0);
  CHECK_FALSE(torch::autograd::grad({nothing}, problem.leaves)[1].any().item<bool>());
}

TEST_CASE("huge logits do not overflow") {
  const Problem problem(6, 4, 30, false, 0);
  problem.leaves[0].detach().mul_(1000);
  problem.check(problem.fused(), 1e-5);
}

TEST_CASE("the fused cross-entropy refuses a second derivative") {
  const Problem problem(4, 3, 5, false, 0);
  CHECK_FAILS(Error, "set fast_paths to false",
              torch::autograd::grad({problem.fused().sum}, problem.leaves, {}, true, true));
}

TEST_CASE("the fused cross-entropy refuses a label that is no class") {
  const Problem problem(4, 3, 5, false, 0);
  problem.targets.labels[2] = 5;
  CHECK_FAILS(Error, "the label 5 is not one of the 5 classes", problem.fused());
}

}  // namespace composer::test::linear_cross_entropy_test
