#include <limits>

#include <ATen/ATen.h>
#include <torch/autograd.h>

#include <composer/kernels/gelu.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::gelu_test {

TEST_CASE("GELU and its gradient match float64, far into both tails") {
  on_each_instruction_set([] {
    const at::Tensor x =
        at::cat({at::linspace(-12, 12, 40'001), at::tensor({-1e4F, 1e4F})}).requires_grad_();
    const at::Tensor ours = kernels::gelu_tanh(x);
    const at::Tensor exact = at::gelu(x.to(at::kDouble), "tanh");
    CHECK(ours.to(at::kDouble).allclose(exact, 1e-6, 1e-6));
    const at::Tensor dy = at::linspace(-1, 1, x.numel());
    CHECK(torch::autograd::grad({(ours * dy).sum()}, {x})[0].allclose(
        torch::autograd::grad({(exact * dy).sum()}, {x})[0], 1e-6, 3e-6));
    const at::Tensor nan = at::full({1}, std::numeric_limits<float>::quiet_NaN());
    CHECK(kernels::gelu_tanh(nan).isnan().item<bool>());
  });
}

}  // namespace composer::test::gelu_test
