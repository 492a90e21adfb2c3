#include <limits>
#include <vector>

#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/linear_cross_entropy.h>

#include <tests/device/simulator/simulator.h>
#include <tests/device/test_device.h>

namespace composer::test::cross_entropy_test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// Small multiples of a power of two, so that the logits are exact in 16 bits, and often tie.
at::Tensor coarse(at::IntArrayRef shape) { return at::randint(-4, 5, shape, at::kFloat) / 4; }

struct Result {
  at::Tensor sum;
  at::Tensor each;
  at::Tensor likeliest;
  std::vector<at::Tensor> gradients;
};

struct Problem {
  Problem(int64_t rows, int64_t classes, bool has_bias, double smoothing) {
    torch::manual_seed(rows);
    inputs = {coarse({rows, 8}), coarse({classes, 8})};
    if (has_bias) inputs.push_back(coarse({classes}));
    targets = {at::randint(classes, {rows}, at::kLong), at::randint(3, {rows}, at::kFloat) / 2,
               smoothing};
    targets.weights[0] = 1;
    targets.labels[0] = classes - 1;
  }

  std::vector<at::Tensor> leaves(at::TensorOptions options) const {
    std::vector<at::Tensor> all = inputs;
    for (at::Tensor& leaf : all) leaf = leaf.detach().to(options).requires_grad_();
    return all;
  }

  Result exact() const {
    const auto x = leaves(at::kDouble);
    const at::Tensor logits = at::linear(x[0], x[1], x.size() > 2 ? x[2] : at::Tensor());
    const at::Tensor counts = targets.weights != 0;
    const at::Tensor each = at::cross_entropy_loss(logits, targets.labels, {}, at::Reduction::None,
                                                   -100, targets.smoothing);
    const at::Tensor sum = (each * targets.weights).sum();
    return {sum, each * counts, logits.argmax(1) * counts, torch::autograd::grad({sum * 3}, x)};
  }

  Result on_device(at::ScalarType type, bool with_kernel) const {
    const at::Device device = test_device();
    const auto x = leaves(device);
    // Or cuBLAS may round the parts of a long sum to 16 bits, which the tolerance does not allow.
    at::globalContext().setAllowBF16ReductionCuBLAS(false);
    detail::set_cuda_kernels(with_kernel);
    at::autocast::set_autocast_enabled(device.type(), type != at::kFloat);
    if (type != at::kFloat) at::autocast::set_autocast_dtype(device.type(), type);
    const auto restore = c10::make_scope_exit([&] {
      at::globalContext().setAllowBF16ReductionCuBLAS(true);
      detail::set_cuda_kernels(std::nullopt);
      at::autocast::set_autocast_enabled(device.type(), false);
    });
    const kernels::CrossEntropies ours = kernels::linear_cross_entropies(
        x[0], x[1], x.size() > 2 ? x[2] : at::Tensor(),
        {targets.labels.to(device), targets.weights.to(device), targets.smoothing});
    Result result{ours.sum.cpu(), ours.each.cpu(), ours.likeliest.cpu()};
    if (at::GradMode::is_enabled()) result.gradients = torch::autograd::grad({ours.sum * 3}, x);
    for (at::Tensor& gradient : result.gradients) gradient = gradient.cpu();
    return result;
  }

  std::vector<at::Tensor> inputs;
  kernels::WeightedLabels targets;
};

bool is_close(const at::Tensor& ours, const at::Tensor& exact, double tolerance) {
  return ours.sizes() == exact.sizes() &&
         ((ours - exact).norm() <= tolerance * exact.norm()).item<bool>();
}

void check_same(const Result& ours, const Result& expected, at::ScalarType type) {
  CHECK(is_close(ours.sum, expected.sum, 1e-5));
  CHECK(is_close(ours.each, expected.each, 1e-5));
  CHECK(ours.likeliest.equal(expected.likeliest));
  // Two roundings to the type.
  const double tolerance = type == at::kFloat ? 1e-5 : (type == at::kHalf ? 1e-3 : 8e-3);
  REQUIRE(ours.gradients.size() == expected.gradients.size());
  for (size_t i = 0; i < ours.gradients.size(); ++i) {
    CHECK(is_close(ours.gradients[i], expected.gradients[i], tolerance));
  }
}

template <class Check>
void for_each_way(const Check& check) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    for (const bool with_kernel : {false, true}) {
      CAPTURE(type);
      CAPTURE(with_kernel);
      check(type, with_kernel);
    }
  }
}

}  // namespace

TEST_CASE("the cross-entropy's kernel and ATen's operators match float64, and each other") {
  // The last has two chunks.
  for (const Problem& problem :
       {Problem(1, 1, false, 0), Problem(5, 2, true, 0.1), Problem(37, 64, false, 0),
        Problem(20, 259, true, 0.2), Problem(6, 50257, false, 0), Problem(4, 50257, true, 0.1),
        Problem(8201, 11, true, 0.1)}) {
    CAPTURE(problem.inputs[1].size(0));
    const Result exact = problem.exact();
    Result of_aten;
    for_each_way([&](at::ScalarType type, bool with_kernel) {
      const Result ours = problem.on_device(type, with_kernel);
      check_same(ours, exact, type);
      if (with_kernel) check_same(ours, of_aten, type);
      of_aten = ours;
      const at::NoGradGuard no_grad;
      CHECK(problem.on_device(type, with_kernel).each.equal(ours.each));
    });
  }
}

TEST_CASE("on a GPU, huge logits do not overflow, and a class of -inf has no chance") {
  Problem huge(6, 300, false, 0);
  huge.inputs[0] *= 1024;
  Problem barred(6, 300, true, 0);
  barred.inputs[2].slice(0, 0, 100).fill_(-infinity);
  barred.targets.labels.clamp_min_(100);
  for_each_way([&](at::ScalarType type, bool with_kernel) {
    check_same(huge.on_device(type, with_kernel), huge.exact(), type);
    check_same(barred.on_device(type, with_kernel), barred.exact(), type);
  });
}

TEST_CASE("on a GPU, a value that is not finite shows only where its row counts") {
  for_each_way([](at::ScalarType type, bool with_kernel) {
    for (const float value : {not_a_number, infinity}) {
      Problem problem(8, 70, true, 0.1);
      problem.targets.weights[1] = 0;
      const Result exact = problem.exact();
      problem.inputs[0][1] = value;
      check_same(problem.on_device(type, with_kernel), exact, type);

      problem.inputs[0][1] = 0;
      problem.inputs[2][40] = value;
      const Result spoilt = problem.on_device(type, with_kernel);
      CHECK(spoilt.each.isfinite().equal(problem.targets.weights == 0));
      CHECK_FALSE(spoilt.gradients[1].isfinite().all().item<bool>());
      CHECK(spoilt.likeliest.max().item<int64_t>() < 70);
    }

    const Problem idle(8, 70, false, 0);
    idle.targets.weights.zero_();
    check_same(idle.on_device(type, with_kernel), idle.exact(), type);
  });
}

TEST_CASE("in fp16 the gradient of unlikely classes survives, whatever the rows weigh") {
  for (const double weight : {1e-7, 1.0, 1e6}) {
    CAPTURE(weight);
    Problem problem(4, 1000, true, 0);
    problem.targets.weights *= weight;
    problem.targets.labels.clamp_min_(100);
    problem.inputs[2].slice(0, 0, 100).fill_(-12);
    // Their chances are about 5e-9, and fp16's least number is 6e-8.
    const at::Tensor exact = problem.exact().gradients[1].slice(0, 0, 100);
    for (const bool with_kernel : {false, true}) {
      const Result ours = problem.on_device(at::kHalf, with_kernel);
      CHECK(is_close(ours.gradients[1].slice(0, 0, 100), exact, 2e-3));
      check_same(ours, problem.exact(), at::kHalf);
    }
  }
}

TEST_CASE("cuda_kernels replaces ATen's operators" * doctest::skip(!simulator::is_installed())) {
  const auto launches = [](bool with_kernel) {
    const simulator::Counts before = simulator::counts();
    Problem(4, 64, false, 0).on_device(at::kFloat, with_kernel);
    return (simulator::counts() - before).launches;
  };
  CHECK(launches(true) + 10 < launches(false));
}

}  // namespace composer::test::cross_entropy_test
