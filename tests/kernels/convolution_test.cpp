#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <fmt/format.h>
#include <torch/autograd.h>
#include <torch/utils.h>

#include <composer/base/random.h>
#include <composer/kernels/batch_norm.h>
#include <composer/kernels/convolution.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::convolution_test {
namespace {

constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

struct Shape {
  int64_t batch = 2;
  int64_t height = 11;
  int64_t width = 13;
  int64_t inputs = 16;
  int64_t outputs = 32;
  int64_t kernel_size = 3;
  kernels::ConvolutionOptions options{.padding = 1};
  bool bias = true;

  int64_t output_size(int64_t input) const {
    const int64_t reach = options.dilation * (kernel_size - 1);
    return ((input + (2 * options.padding) - reach - 1) / options.stride) + 1;
  }
  std::string text() const {
    return fmt::format("{} x {} x {}, {} to {} channels, size {}, stride {}, padding {}", batch,
                       height, width, inputs, outputs, kernel_size, options.stride,
                       options.padding);
  }
};

struct Problem {
  explicit Problem(const Shape& shape) : options(shape.options) {
    torch::manual_seed(5);
    const auto draw = [](at::IntArrayRef sizes) {
      return at::randn(sizes).contiguous(channels_last);
    };
    // As after a ReLU, the input's mean is not zero.
    leaves = {
        draw({shape.batch, shape.inputs, shape.height, shape.width}).relu(),
        draw({shape.outputs, shape.inputs / options.groups, shape.kernel_size, shape.kernel_size})};
    if (shape.bias) leaves.push_back(at::randn({shape.outputs}));
    dy = draw({shape.batch, shape.outputs, shape.output_size(shape.height),
               shape.output_size(shape.width)});
  }

  at::Tensor forward(const std::vector<at::Tensor>& tensors) const {
    return kernels::conv2d(tensors[0], tensors[1], tensors.size() > 2 ? tensors[2] : at::Tensor(),
                           options);
  }

  /// The gradients, then the output. float64 takes ATen's path.
  std::vector<at::Tensor> solve(at::ScalarType type) const {
    const auto tensors = variables_of(leaves, type);
    const at::Tensor y = forward(tensors);
    auto results = torch::autograd::grad({y}, tensors, {dy.to(type)});
    results.push_back(y);
    return results;
  }

  kernels::ConvolutionOptions options;
  std::vector<at::Tensor> leaves;
  at::Tensor dy;
};

void check_close(const at::Tensor& ours, const at::Tensor& exact) {
  REQUIRE(ours.sizes() == exact.sizes());
  CHECK((ours - exact).abs().max().item<double>() <= 1e-5 * exact.abs().max().item<double>());
}

void check_against_float64(const Shape& shape, bool expect_ours = true) {
  INFO(shape.text());
  const Problem problem(shape);
  const auto ours = problem.solve(at::kFloat);
  const auto exact = problem.solve(at::kDouble);
  CHECK(is_ours(ours.back()) == expect_ours);
  for (size_t i = 0; i < exact.size(); ++i) {
    CAPTURE(i);
    check_close(ours[i], exact[i]);
  }
}

Shape random_shape(RandomStream& random, int64_t kernel_size, int64_t stride) {
  const auto between = [&](int64_t least, int64_t most) -> int64_t {
    return least + random.below(most - least + 1);
  };
  Shape shape{.height = between(kernel_size, 22),
              .width = between(kernel_size, 22),
              .inputs = 16 * between(1, 7),
              .outputs = 16 * between(1, 7),
              .kernel_size = kernel_size,
              .options = {.stride = stride, .padding = between(0, kernel_size - 1)},
              .bias = between(0, 1) == 1};
  // The smallest batch that has enough pixels for the fast path, which is often one.
  shape.batch = 1 + (127 / (shape.output_size(shape.height) * shape.output_size(shape.width)));
  return shape;
}

/// One shape for each method: Winograd's, pixels in place, packed windows, and runs.
const std::vector<Shape> methods{{},
                                 {.kernel_size = 1, .options = {}},
                                 {.batch = 4, .options = {.stride = 2, .padding = 1}},
                                 {.inputs = 5}};

}  // namespace

TEST_CASE("convolutions match float64, on random shapes and each instruction set") {
  RandomStream random(RandomKey(1));
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) check_against_float64(random_shape(random, 3, 1));
    for (int trial = 0; trial < 6; ++trial) check_against_float64(random_shape(random, 1, 1));
    for (int trial = 0; trial < 12; ++trial) {
      check_against_float64(random_shape(random, 1 + (trial % 3), 1 + (trial / 4)));
    }
    for (int trial = 0; trial < 21; ++trial) {
      Shape few_channels = random_shape(random, 1 + (trial % 7), 1 + (trial / 7));
      few_channels.inputs = 1 + random.below(15);
      check_against_float64(few_channels);
    }
  });
}

TEST_CASE("large convolutions are right however many threads share them, and repeat exactly") {
  on_each_thread_count([] {
    for (const Shape& shape :
         {Shape{.batch = 1, .height = 61, .width = 67},
          Shape{.batch = 5, .height = 61, .width = 67, .inputs = 3},
          Shape{.batch = 1, .inputs = 272, .outputs = 208},
          Shape{.batch = 1, .inputs = 1040, .outputs = 656, .kernel_size = 1, .options = {}},
          Shape{.batch = 5, .inputs = 272, .outputs = 272, .options = {.stride = 2}}}) {
      check_against_float64(shape);
      const Problem problem(shape);
      const auto first = problem.solve(at::kFloat);
      const auto second = problem.solve(at::kFloat);
      for (size_t i = 0; i < first.size(); ++i) CHECK(at::equal(first[i], second[i]));
    }
  });
}

TEST_CASE("whatever is not finite in float64 is not finite here, and other samples are spared") {
  for (const Shape& shape : methods) {
    for (const double poison : {std::numeric_limits<double>::infinity(), std::nan("")}) {
      for (const int poisoned : {0, 1, 2}) {
        INFO(shape.text(), ": ", poison, " in tensor ", poisoned);
        const Problem problem(shape);
        const std::vector tensors{problem.leaves[0], problem.leaves[1], problem.dy};
        // In the middle, since ATen's kernels disagree on what a weight makes of the padding.
        const at::Tensor plane = tensors[poisoned][0][3];
        plane[plane.size(0) / 2][plane.size(1) / 2] = poison;
        const auto ours = problem.solve(at::kFloat);
        const auto exact = problem.solve(at::kDouble);
        for (size_t i = 0; i < exact.size(); ++i) {
          CHECK_FALSE((ours[i].isfinite() & ~exact[i].isfinite()).any().item<bool>());
        }
        if (poisoned == 1) continue;
        check_close(ours.front()[1], exact.front()[1]);
        check_close(ours.back()[1], exact.back()[1]);
      }
    }
  }
}

TEST_CASE("a convolution takes any layout, gives any one gradient, and needs none") {
  for (const Shape& shape : methods) {
    INFO(shape.text());
    Problem problem(shape);
    const auto expected = problem.solve(at::kFloat);
    problem.leaves[0] = problem.leaves[0].contiguous();
    for (size_t i = 0; i < problem.leaves.size(); ++i) {
      auto tensors = problem.leaves;
      tensors[i] = tensors[i].detach().requires_grad_();
      problem.forward(tensors).backward(problem.dy.contiguous());
      CHECK(at::equal(tensors[i].grad(), expected[i]));
    }
    const c10::InferenceMode evaluation;
    CHECK(at::equal(problem.forward(problem.leaves), expected.back()));
  }
}

TEST_CASE("a convolution has second derivatives") {
  for (const Shape& shape : methods) {
    INFO(shape.text());
    const Problem problem(shape);
    const auto curvature = [&](at::ScalarType type) {
      const auto tensors = variables_of(problem.leaves, type);
      const auto slopes =
          torch::autograd::grad({problem.forward(tensors).square().sum()}, tensors, {}, true, true);
      return torch::autograd::grad({slopes[0].square().sum() + slopes[1].square().sum()}, tensors);
    };
    const auto ours = curvature(at::kFloat);
    const auto exact = curvature(at::kDouble);
    for (size_t i = 0; i < exact.size(); ++i) check_close(ours[i], exact[i]);
  }
}

TEST_CASE("a convolution with its ReLU matches float64, in two derivatives") {
  on_each_instruction_set([] {
    for (const Shape& shape : methods) {
      INFO(shape.text());
      const Problem problem(shape);
      const auto ours = variables_of(problem.leaves, at::kFloat);
      const auto exact = variables_of(problem.leaves, at::kDouble);
      const at::Tensor y = kernels::conv2d(ours[0], ours[1], ours[2], shape.options,
                                           /*relu=*/true);
      CHECK(is_ours(y));
      // Not relu(), or a value that rounds to the other side of zero would have another gradient.
      const at::Tensor before = problem.forward(exact);
      check_close(y, before.relu());
      check_all_close(with_two_derivatives(y, ours), with_two_derivatives(before * y.gt(0), exact),
                      1e-5);
    }
  });
}

TEST_CASE("in evaluation, a convolution takes in its BatchNorm, residual and ReLU") {
  std::vector<Shape> shapes = methods;
  // These are divided by columns as well as by pixels.
  shapes.push_back({.batch = 1, .inputs = 272, .outputs = 208});
  shapes.push_back(
      {.batch = 1, .inputs = 1040, .outputs = 656, .kernel_size = 1, .options = {}, .bias = false});
  const at::NoGradGuard evaluation;
  const auto check = [&] {
    for (size_t i = 0; i < 2 * shapes.size(); ++i) {
      const Shape& shape = shapes[i / 2];
      INFO(shape.text());
      const Problem problem(shape);
      const auto draw = [&] { return at::randn({shape.outputs}); };
      const bool joins = i % 2 == 1;
      const kernels::BatchNormArguments norm{.weight = draw(),
                                             .bias = draw(),
                                             .running_mean = draw(),
                                             .running_var = draw().exp(),
                                             .training = false,
                                             .residual = joins ? problem.dy : at::Tensor(),
                                             .relu = joins};
      const auto each = [](const at::Tensor& x) { return x.to(at::kDouble).view({-1, 1, 1}); };
      const at::Tensor product = problem.forward(variables_of(problem.leaves, at::kDouble));
      const at::Tensor exact = ((product - each(norm.running_mean)) * each(norm.weight) /
                                (each(norm.running_var) + norm.eps).sqrt()) +
                               each(norm.bias);
      check_close(kernels::conv2d_batch_norm(problem.leaves[0], problem.leaves[1],
                                             shape.bias ? problem.leaves[2] : at::Tensor(),
                                             shape.options, norm),
                  joins ? (exact + problem.dy).relu() : exact);
    }
  };
  on_each_instruction_set(check);
  on_each_thread_count(check);
}

TEST_CASE("other convolutions take ATen's path, and get its errors") {
  for (const Shape& shape :
       {Shape{.inputs = 20}, Shape{.outputs = 24}, Shape{.batch = 4, .kernel_size = 5},
        Shape{.batch = 1, .height = 5}, Shape{.options = {.padding = 3}},
        Shape{.options = {.padding = 2, .dilation = 2}},
        Shape{.inputs = 32, .options = {.padding = 1, .groups = 2}}}) {
    check_against_float64(shape, /*expect_ours=*/false);
  }
  const Problem problem({});
  const at::Tensor& x = problem.leaves[0];
  const at::Tensor& weight = problem.leaves[1];
  CHECK_THROWS_AS(kernels::conv2d(x.repeat({1, 2, 1, 1}), weight, {}, {}), c10::Error);
  CHECK_THROWS_AS(kernels::conv2d(x, weight, at::zeros({5}), {}), c10::Error);
  CHECK_THROWS_AS(kernels::conv2d(x, weight, {}, {.stride = 0}), c10::Error);
  CHECK_THROWS_AS(kernels::conv2d(at::zeros({200, 16, 2, 2}), weight, {}, {.stride = 2}),
                  c10::Error);

  at::autocast::set_autocast_enabled(at::kCPU, true);
  const at::Tensor y = problem.forward(problem.leaves);
  at::autocast::set_autocast_enabled(at::kCPU, false);
  CHECK((y.scalar_type() == at::kBFloat16));
}

}  // namespace composer::test::convolution_test
