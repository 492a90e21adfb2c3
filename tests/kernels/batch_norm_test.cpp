#include <limits>
#include <optional>
#include <vector>

#include <ATen/ATen.h>
#include <torch/autograd.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/kernels/batch_norm.h>
#include <composer/kernels/pooling.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::batch_norm_test {
namespace {

struct Variant {
  bool residual = false;
  bool relu = false;
  bool training = true;
  std::optional<kernels::PoolingOptions> pooling;
};

/// The output, the running statistics and every gradient. In float64 they are ATen's own.
std::vector<at::Tensor> results_of(const at::Tensor& values, Variant variant, at::ScalarType type) {
  torch::manual_seed(1);
  const auto draw = [&](at::IntArrayRef shape) { return at::randn(shape).to(type); };
  const int64_t channels = values.size(1);
  const at::Tensor x = values.to(type).clone(at::MemoryFormat::ChannelsLast).requires_grad_();
  const kernels::BatchNormArguments a{
      .weight = draw({channels}).requires_grad_(),
      .bias = draw({channels}).requires_grad_(),
      .running_mean = draw({channels}),
      .running_var = draw({channels}).exp(),
      .training = variant.training,
      .momentum = 0.3,
      .residual = variant.residual ? draw(x.sizes()).requires_grad_() : at::Tensor(),
      .relu = variant.relu,
      .pooling = variant.pooling};

  const at::AutoGradMode grad_mode(variant.training);
  at::Tensor y;
  if (type == at::kFloat) {
    y = kernels::batch_norm(x, a);
  } else {
    y = at::batch_norm(x, a.weight, a.bias, a.running_mean, a.running_var, a.training, a.momentum,
                       a.eps, false);
    y = variant.residual ? y + a.residual : y;
    y = variant.relu ? y.relu() : y;
    y = variant.pooling ? kernels::pool2d_reference(y, *variant.pooling) : y;
  }
  std::vector results{y, a.running_mean, a.running_var};
  if (!variant.training) return results;
  y.backward(draw(y.sizes()));
  results.insert(results.end(), {x.grad(), a.weight.grad(), a.bias.grad()});
  if (variant.residual) results.push_back(a.residual.grad());
  return results;
}

void check_against_float64(const at::Tensor& x, Variant variant, double tolerance) {
  check_all_close(results_of(x, variant, at::kFloat), results_of(x, variant, at::kDouble),
                  tolerance);
}

}  // namespace

TEST_CASE("every variant matches float64, on odd shapes and each instruction set") {
  const std::vector<std::vector<int64_t>> shapes{
      {1, 1, 3, 5}, {3, 5, 7, 3}, {2, 16, 4, 4}, {5, 37, 19, 11}, {9, 24, 1, 1}};
  on_each_instruction_set([&] {
    for (const auto& shape : shapes) {
      for (int bits = 0; bits < 8; ++bits) {
        INFO("channels ", shape[1], ", variant ", bits);
        torch::manual_seed(7);
        check_against_float64((at::randn(shape) * 2) + 1,
                              {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0}, 1e-6);
      }
    }
  });
}

TEST_CASE("with a pooling it matches float64, wherever the pieces and the threads' shares end") {
  using enum kernels::PoolingKind;
  const std::vector<kernels::PoolingOptions> poolings{
      {max, 2},
      {max, 3, 2, 1},
      {max, 2, 3},
      {average, 3, 2, 1},
      {.kind = adaptive_average, .height = 4, .width = 3}};
  const std::vector<std::vector<int64_t>> shapes{{1, 8, 5, 3}, {7, 21, 19, 23}, {1, 72, 11, 67}};
  const auto check = [&] {
    for (int number = 0; const auto& pooling : poolings) {
      for (const auto& shape : shapes) {
        CAPTURE(number);
        torch::manual_seed(7);
        const at::Tensor x = (at::randn(shape) * 2) + 1;
        check_against_float64(x, {.relu = number % 2 == 0, .pooling = pooling}, 1e-6);
        // These two pool in a pass of their own.
        check_against_float64(
            x, {.residual = number % 2 == 0, .training = number % 2 == 0, .pooling = pooling},
            1e-6);
        ++number;
      }
    }
  };
  on_each_instruction_set(check);
  on_each_thread_count(check);
}

TEST_CASE("an input that it owns is overwritten only by the last backward pass") {
  const at::Tensor leaf =
      at::randn({4, 8, 5, 5}).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();
  const at::Tensor x = leaf * 2;
  const at::Tensor y = kernels::batch_norm(x, {.weight = at::ones({8}),
                                               .bias = at::zeros({8}),
                                               .running_mean = at::zeros({8}),
                                               .running_var = at::ones({8}),
                                               .relu = true,
                                               .owns_input = true});
  const at::Tensor dy = at::randn_like(y);
  const at::Tensor first = torch::autograd::grad({y}, {leaf}, {dy}, /*retain_graph=*/true)[0];
  CHECK(x.equal(leaf * 2));
  CHECK(torch::autograd::grad({y}, {leaf}, {dy})[0].equal(first));
  CHECK(first.equal(x * 2));
}

TEST_CASE("long channels that are mostly one value stay accurate") {
  // Like the activations of an image on a plain background, where ATen's NHWC kernel errs by 1e-4.
  torch::manual_seed(7);
  const at::Tensor x = at::randn({128, 16, 28, 28}).relu() + 0.7;
  check_against_float64(x, {}, 1e-6);
}

TEST_CASE("a large mean does not swamp the variance") {
  torch::manual_seed(7);
  // fp32 holds a mean of 1000 to 3e-5, which is all the error there may be.
  check_against_float64(at::randn({16, 8, 8, 8}) + 1000, {}, 5e-5);
}

TEST_CASE("a NaN spoils its own channel, also through ReLU") {
  const at::Tensor x = at::randn({2, 3, 4, 4});
  x[0][1][0][0] = std::numeric_limits<float>::quiet_NaN();
  const at::Tensor y = results_of(x, {.relu = true}, at::kFloat)[0];
  CHECK(y.select(1, 1).isnan().all().item<bool>());
  CHECK(y.isnan().sum().item<int64_t>() == 32);
}

TEST_CASE("one value per channel is refused") {
  CHECK_FAILS(Error, "one value per channel", results_of(at::ones({1, 4, 1, 1}), {}, at::kFloat));
}

}  // namespace composer::test::batch_norm_test
