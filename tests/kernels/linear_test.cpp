#include <vector>

#include <ATen/ATen.h>
#include <hwy/highway.h>
#include <torch/autograd.h>
#include <torch/utils.h>

#include <composer/base/random.h>
#include <composer/kernels/linear.h>

#include <tests/support/test.h>

using namespace composer;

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
  CHECK(y.grad_fn()->name().starts_with("torch::autograd::CppNode") == (type == at::kFloat));

  auto results = torch::autograd::grad({y}, leaves, {draw({batch, outputs}).detach()}, true);
  const auto slope = torch::autograd::grad({y.sum()}, {leaves[0]}, {}, true, true)[0];
  results.push_back(torch::autograd::grad({slope.square().sum()}, {leaves[1]})[0]);
  results.push_back(y);
  return results;
}

}  // namespace

TEST_CASE("small linear layers match float64, on random shapes and each instruction set") {
  RandomStream random(RandomKey(1));
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int trial = 0; trial < 30; ++trial) {
      const int64_t batch = 16 + random.below(113);
      const int64_t inputs = 1 + random.below(trial < 10 ? 3 : 300);
      const int64_t outputs = 1 + random.below(trial % 3 == 0 ? 3 : 200);
      INFO(hwy::TargetName(target), ": ", batch, " x ", inputs, " x ", outputs);
      const auto ours = results_of(batch, inputs, outputs, trial % 2 == 0, at::kFloat);
      const auto exact = results_of(batch, inputs, outputs, trial % 2 == 0, at::kDouble);
      for (size_t i = 0; i < exact.size(); ++i) {
        CHECK((ours[i] - exact[i]).abs().max().item<double>() <=
              5e-6 * exact[i].abs().max().clamp_min(1).item<double>());
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}
