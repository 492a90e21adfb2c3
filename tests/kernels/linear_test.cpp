#include <vector>

#include <ATen/ATen.h>
#include <torch/autograd.h>
#include <torch/utils.h>

#include <composer/base/random.h>
#include <composer/kernels/linear.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::linear_test {
namespace {

/// The output, its gradients, and a second derivative. float64 takes ATen's path.
std::vector<at::Tensor> results_of(int64_t batch, int64_t inputs, int64_t outputs, bool has_bias,
                                   at::ScalarType type) {
  torch::manual_seed(3);
  const auto draw = [&](at::IntArrayRef shape) {
    return at::randn(shape).to(type).requires_grad_();
  };
  std::vector leaves{draw({inputs, batch}), draw({outputs, inputs})};
  if (has_bias) leaves.push_back(draw({outputs}));
  const at::Tensor y =
      kernels::linear(leaves[0].t(), leaves[1], has_bias ? leaves[2] : at::Tensor());
  CHECK(is_ours(y) == (type == at::kFloat));

  auto results = torch::autograd::grad({y}, leaves, {draw({batch, outputs}).detach()}, true);
  const auto slope = torch::autograd::grad({y.sum()}, {leaves[0]}, {}, true, true)[0];
  results.push_back(torch::autograd::grad({slope.square().sum()}, {leaves[1]})[0]);
  results.push_back(y);
  return results;
}

}  // namespace

TEST_CASE("small linear layers match float64, on random shapes and each instruction set") {
  RandomStream random(RandomKey(1));
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 30; ++trial) {
      const int64_t batch = 16 + random.below(113);
      const int64_t inputs = 1 + random.below(trial < 10 ? 3 : 300);
      const int64_t outputs = 1 + random.below(trial % 3 == 0 ? 3 : 200);
      INFO(batch, " x ", inputs, " x ", outputs);
      const auto ours = results_of(batch, inputs, outputs, trial % 2 == 0, at::kFloat);
      const auto exact = results_of(batch, inputs, outputs, trial % 2 == 0, at::kDouble);
      check_all_close(ours, exact, 5e-6);
    }
  });
}

TEST_CASE("rows of tokens times a transposed weight match ATen, with a gradient laid out alike") {
  torch::manual_seed(0);
  for (const int64_t tokens : {3, 100}) {
    const std::vector leaves{at::randn({2, tokens, 48}).requires_grad_(),
                             at::randn({48, 70}).requires_grad_(),
                             at::randn({70}).requires_grad_()};
    const at::Tensor ours = kernels::linear(leaves[0], leaves[1].t(), leaves[2]);
    const at::Tensor theirs = leaves[0].matmul(leaves[1]) + leaves[2];
    CHECK(error_of(ours, theirs) <= 5e-6);
    const auto gradients = torch::autograd::grad({ours.square().sum()}, leaves);
    const auto wanted = torch::autograd::grad({theirs.square().sum()}, leaves);
    check_all_close(gradients, wanted, 5e-6);
    CHECK(gradients[1].is_contiguous());
  }
}

}  // namespace composer::test::linear_test
