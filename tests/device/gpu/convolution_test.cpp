#include <limits>
#include <vector>

#include <c10/util/ScopeExit.h>
#include <torch/autograd.h>

#include <composer/kernels/convolution.h>

#include <tests/device/gpu/cuda_kernels.h>
#include <tests/device/gpu/graph_runs.h>

namespace composer::test::convolution_test {
namespace {

using Tensors = std::vector<at::Tensor>;

/// `test_device` turns TF32 off, so `action` must not call it.
template <class Action>
auto with_our_kernels(const Action& action) {
  test_device();
  at::globalContext().setAllowTF32CuDNN(true);
  const auto restore = c10::make_scope_exit([] { at::globalContext().setAllowTF32CuDNN(false); });
  return with_cuda_kernels(true, action);
}

/// Small whole numbers, whose products and sums are exact in TF32 and fp32.
at::Tensor whole(at::IntArrayRef shape) { return at::randint(-3, 4, shape, at::kFloat); }
at::Tensor normal(at::IntArrayRef shape) { return at::randn(shape); }

struct Problem {
  Problem(at::IntArrayRef shape, int64_t outputs, int64_t size,
          kernels::ConvolutionOptions settings, at::Tensor (*draw)(at::IntArrayRef) = whole)
      : options(settings),
        inputs{draw(shape),
               draw({outputs, shape[1], size, size}).contiguous(at::MemoryFormat::ChannelsLast),
               draw({outputs})},
        upstream(draw({shape[0], outputs, options.output_size(shape[2], size),
                       options.output_size(shape[3], size)})) {}

  at::Tensor convolve(const Tensors& x) const {
    return kernels::conv2d(x[0], x[1], x.size() > 2 ? x[2] : at::Tensor(), options);
  }

  Tensors placed(at::TensorOptions where) const {
    Tensors x = inputs;
    for (at::Tensor& leaf : x) leaf = leaf.to(where).requires_grad_();
    x[0].set_requires_grad(has_input_gradient);
    return x;
  }

  /// The output and the gradients, in float64 on the CPU.
  Tensors run(at::TensorOptions where) const {
    Tensors x = placed(where);
    const at::Tensor y = convolve(x);
    if (!has_input_gradient) x.erase(x.begin());
    Tensors results = torch::autograd::grad({y}, x, {upstream.to(where)});
    results.push_back(y.detach());
    for (at::Tensor& result : results) result = result.cpu().to(at::kDouble);
    return results;
  }

  bool is_ours() const {
    return convolve(placed(default_device())).grad_fn()->name().find("GpuConvolution") !=
           std::string::npos;
  }

  void check(double tolerance = 0) const {
    CHECK(with_our_kernels([&] { return is_ours(); }));
    const Tensors ours = with_our_kernels([&] { return run(default_device()); });
    const Tensors exact = run(at::kDouble);
    for (size_t i = 0; i < exact.size(); ++i) {
      CAPTURE(i);
      CHECK((ours[i] - exact[i]).norm().item<double>() <=
            tolerance * exact[i].norm().item<double>());
    }
  }

  kernels::ConvolutionOptions options;
  Tensors inputs;
  at::Tensor upstream;
  bool has_input_gradient = inputs[0].size(1) >= 16;
};

}  // namespace

TEST_CASE("the convolution's kernels are exact for whole numbers, in every shape that they take") {
  torch::manual_seed(0);
  const std::vector<std::pair<int64_t, int64_t>> channels{
      {1, 16}, {3, 32}, {4, 48}, {16, 16}, {16, 32}, {32, 32}, {48, 16}, {32, 64}, {64, 64}};
  for (const auto& pair : channels) {
    for (const int64_t size : {1, 3}) {
      for (int64_t padding = 0; padding < size; ++padding) {
        for (const int64_t stride : {1, 2}) {
          INFO(pair.first, " to ", pair.second, ", size ", size, ", padding ", padding, ", stride ",
               stride);
          Problem({5, pair.first, 7, 10}, pair.second, size, {stride, padding}).check();
        }
      }
    }
  }
  Problem({1, 16, 1, 1}, 16, 3, {1, 1}).check();
  Problem({1, 16, 300, 1}, 16, 3, {2, 1}).check();
  Problem({67, 16, 31, 33}, 16, 3, {1, 1}).check();
}

TEST_CASE("the convolution's kernels round to the nearest TF32") {
  torch::manual_seed(0);
  // Each factor errs by 2e-4 on average. Cutting bits off would make that 8e-4 for the product.
  Problem({8, 32, 16, 16}, 32, 3, {1, 1}, normal).check(4e-4);
  Problem({8, 3, 16, 16}, 16, 3, {1, 1}, normal).check(4e-4);
}

TEST_CASE("the convolution's kernels take any layout, no bias, and a gradient for few channels") {
  Problem problem({4, 3, 6, 6}, 16, 3, {1, 1});
  problem.inputs[0] = problem.inputs[0].contiguous(at::MemoryFormat::ChannelsLast);
  problem.check();
  problem.inputs.pop_back();
  problem.check();
  problem.has_input_gradient = true;
  problem.check(1e-5);

  with_our_kernels([&] {
    Tensors x = problem.placed(default_device());
    x[0] = x[0].slice(3, 0, 6, 2);
    CHECK(problem.convolve(x).equal(problem.convolve({x[0].contiguous(), x[1]})));
  });
}

TEST_CASE("in the convolution's kernels a NaN spoils only what it reaches") {
  Problem problem({2, 16, 6, 6}, 16, 3, {1, 0});
  problem.inputs[0][1][2][5][5] = std::numeric_limits<float>::quiet_NaN();
  const Tensors ours = with_our_kernels([&] { return problem.run(default_device()); });
  const Tensors exact = problem.run(at::kDouble);
  for (size_t i = 0; i < exact.size(); ++i) CHECK(ours[i].isnan().equal(exact[i].isnan()));
}

TEST_CASE("the convolution's kernels have a second derivative") {
  const Problem problem({2, 16, 4, 4}, 16, 3, {1, 1});
  const auto second = [&](at::TensorOptions where) {
    const Tensors x = problem.placed(where);
    const Tensors first = torch::autograd::grad({problem.convolve(x)}, {x[0]},
                                                {problem.upstream.to(where)}, {}, true);
    return torch::autograd::grad({first[0].sum()}, {x[1]})[0].cpu().to(at::kDouble);
  };
  CHECK(with_our_kernels([&] {
          return second(default_device());
        }).allclose(second(at::kDouble), 1e-4, 1e-3));
}

TEST_CASE("cuDNN keeps wide convolutions, and all of them without TF32 or cuda_kernels") {
  const Problem narrow({2, 16, 4, 4}, 16, 3, {1, 1});
  test_device();
  CHECK_FALSE(with_cuda_kernels(true, [&] { return narrow.is_ours(); }));
  with_our_kernels([&] {
    CHECK_FALSE(with_cuda_kernels(std::nullopt, [&] { return narrow.is_ours(); }));
    CHECK_FALSE(with_cuda_kernels(false, [&] { return narrow.is_ours(); }));
    CHECK_FALSE(Problem({2, 16, 4, 4}, 80, 3, {1, 1}).is_ours());
    CHECK_FALSE(Problem({2, 24, 4, 4}, 16, 3, {1, 1}).is_ours());
    CHECK_FALSE(Problem({2, 16, 4, 4}, 16, 2, {1, 0}).is_ours());
    CHECK_FALSE(Problem({2, 16, 4, 4}, 16, 3, {3, 1}).is_ours());
  });
}

TEST_CASE("a ResNet in TF32 replays with the bits of its eager steps") {
  const std::string yaml =
      "model: {resnet_cifar: {model_name: resnet_20}}\n"
      "max_duration: 5ba\ntrain_batch_size: 2\nseed: 1\n"
      "train_dataset: {synthetic: {total_dataset_size: 16, data_shape: [3, 8, 8], "
      "num_classes: 3}}\n"
      "optimizers: {sgd: {lr: 0.01}}\n";
  const RunHparams run = load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
  const TrainerOptions graphed = on_test_device(run);
  const TrainerOptions eager = without_graphs(on_test_device(run));
  with_our_kernels([&] {
    WatchedRun watched(graphed);
    CHECK(watched.fit().weights().equal(trained_weights(eager).cpu()));
    CHECK(watched.watch->replayed == std::vector<int64_t>{4, 5});
  });
}

}  // namespace composer::test::convolution_test
