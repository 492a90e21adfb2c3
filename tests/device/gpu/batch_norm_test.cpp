#include <limits>
#include <vector>

#include <torch/autograd.h>

#include <composer/base/error.h>
#include <composer/kernels/batch_norm.h>
#include <composer/kernels/detail/gpu_runtime.h>

#include <tests/device/gpu/cuda_kernels.h>

namespace composer::test::batch_norm_test {
namespace {

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

struct Form {
  bool residual = true;
  bool relu = true;
  bool training = true;
};

struct Norm {
  Norm(at::IntArrayRef shape, at::ScalarType type) {
    torch::manual_seed(shape[1]);
    const auto activation = [&] { return at::randn(shape).to(type).contiguous(channels_last); };
    x = activation();
    residual = activation();
    upstream = activation();
    of_channels = at::rand({4, shape[1]}) + 0.5;
  }

  /// The output, the running statistics and the gradients, in float64 on the CPU.
  std::vector<at::Tensor> run(Form form, bool exact) const {
    const auto place = [&](const at::Tensor& tensor) {
      return exact ? tensor.to(at::kDouble) : tensor.to(test_device());
    };
    std::vector<at::Tensor> leaves{place(x), place(of_channels[0]), place(of_channels[1] - 1)};
    if (form.residual) leaves.push_back(place(residual));
    for (at::Tensor& leaf : leaves) leaf.requires_grad_();
    const at::AutoGradMode grad_mode(form.training);
    const kernels::BatchNormArguments arguments{
        .weight = leaves[1],
        .bias = leaves[2],
        .running_mean = place(of_channels[2]),
        .running_var = place(of_channels[3]),
        .training = form.training,
        .residual = form.residual ? leaves[3] : at::Tensor(),
        .relu = form.relu};
    const at::Tensor y =
        (exact ? kernels::batch_norm_reference : kernels::batch_norm)(leaves[0], arguments);
    std::vector<at::Tensor> results{y, arguments.running_mean, arguments.running_var};
    if (form.training) {
      for (const auto& gradient : torch::autograd::grad({y}, leaves, {place(upstream)})) {
        results.push_back(gradient);
      }
    }
    for (at::Tensor& result : results) result = result.detach().cpu().to(at::kDouble);
    return results;
  }

  void check(Form form, double tolerance) const {
    const std::vector<at::Tensor> ours = run(form, /*exact=*/false);
    const std::vector<at::Tensor> exact = run(form, /*exact=*/true);
    for (size_t i = 0; i < exact.size(); ++i) {
      CAPTURE(i);
      CHECK((ours[i] - exact[i]).norm().item<double>() <=
            tolerance * exact[i].norm().item<double>());
    }
  }

  at::Tensor x;
  at::Tensor residual;
  at::Tensor upstream;
  at::Tensor of_channels;
};

/// One rounding to the type, or a few to fp32.
double tolerance_of(at::ScalarType type) {
  if (type == at::kFloat) return 2e-6;
  return type == at::kHalf ? 0x1p-11 : 0x1p-8;
}

}  // namespace

// Or else the tests of all our kernels would pass on ATen's operators.
TEST_CASE("this build has kernels for the GPU, and uses them by default") {
  CHECK(detail::uses_cuda_kernels(test_device()));
}

TEST_CASE("BatchNorm's kernels match float64") {
  // One pack of channels, a strip with idle lanes, and many strips of which the last is short.
  const std::vector<std::vector<int64_t>> shapes{
      {3, 8, 1, 1}, {5, 24, 7, 3}, {2, 200, 9, 9}, {2, 4104, 2, 2}};
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    for (const auto& shape : shapes) {
      CAPTURE(shape[1]);
      const Norm norm(shape, type);
      for (const int bits : {0, 1, 2, 3, 4, 5, 6, 7}) {
        CAPTURE(bits);
        norm.check({(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0}, tolerance_of(type));
      }
    }
  }
}

TEST_CASE("BatchNorm's kernels are accurate over many rows, whose mean dwarfs their spread") {
  Norm norm({9, 64, 111, 113}, at::kFloat);
  // Without ReLU, where a value that rounds to the other side of 0 would change a gradient.
  norm.check({.relu = false}, tolerance_of(at::kFloat));
  norm.x += 1000;
  // Such a mean is rounded by up to 3e-5.
  norm.check({.relu = false}, 5e-5);
  Norm({9, 64, 111, 113}, at::kBFloat16).check({}, tolerance_of(at::kBFloat16));
}

TEST_CASE(
    "BatchNorm on a GPU takes any channels, layout and alignment, with our kernels or without") {
  in_both_forms([] {
    Norm({4, 6, 5, 5}, at::kFloat).check({}, 1e-5);
    Norm mixed({4, 8, 5, 5}, at::kFloat);
    mixed.residual = mixed.residual.contiguous();
    mixed.upstream = mixed.upstream.contiguous();
    mixed.check({}, 1e-5);
  });

  const at::Tensor x = at::randn({1 + (4 * 5 * 5 * 8)}).to(test_device()).slice(0, 1);
  const auto normalize = [](const at::Tensor& values) {
    const at::Tensor ones = at::ones({8}, values.options());
    return kernels::batch_norm(values.view({4, 5, 5, 8}).permute({0, 3, 1, 2}),
                               {ones, ones, ones.clone(), ones.clone()});
  };
  CHECK(normalize(x).equal(normalize(x.clone())));
}

TEST_CASE("in BatchNorm's kernels a NaN spoils its own channel, and ReLU does not hide it") {
  Norm norm({4, 16, 5, 5}, at::kHalf);
  norm.x[2][3][1][1] = std::numeric_limits<float>::quiet_NaN();
  const std::vector<at::Tensor> ours = norm.run({}, /*exact=*/false);
  const std::vector<at::Tensor> exact = norm.run({}, /*exact=*/true);
  for (size_t i = 0; i < exact.size(); ++i) CHECK(ours[i].isnan().equal(exact[i].isnan()));
}

TEST_CASE("BatchNorm's kernels give the same bits each time, and refuse one value for a channel") {
  const Norm norm({16, 32, 30, 30}, at::kFloat);
  const std::vector<at::Tensor> first = norm.run({}, /*exact=*/false);
  const std::vector<at::Tensor> second = norm.run({}, /*exact=*/false);
  for (size_t i = 0; i < first.size(); ++i) CHECK(first[i].equal(second[i]));
  CHECK_THROWS_AS(Norm({1, 8, 1, 1}, at::kFloat).run({}, /*exact=*/false), Error);
}

}  // namespace composer::test::batch_norm_test
