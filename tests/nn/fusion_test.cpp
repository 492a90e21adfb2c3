#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include <torch/autograd.h>
#include <torch/nn.h>
#include <torch/utils.h>

#include <composer/base/random.h>
#include <composer/kernels/allocator.h>
#include <composer/nn/layers.h>
#include <composer/nn/residual.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::fusion_test {
namespace {

constexpr int64_t channels = 16;

/// Each keeps the shape of its input, whose width is `channels` too.
nn::AnyLayer layer_of(char letter) {
  switch (letter) {
    case 'c':
      return std::make_shared<nn::Conv2d>(nn::Conv2dOptions{channels, channels, 3, 1, 1});
    case 'l':
      return std::make_shared<nn::Linear>(nn::LinearOptions{channels, channels});
    case 'n':
      return std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{channels});
    case 'r':
      return std::make_shared<nn::ReLU>();
    case 'm':
      return std::make_shared<nn::MaxPool2d>(nn::Pool2dOptions{3, 1, 1});
    case 'a':
      return std::make_shared<nn::AvgPool2d>(nn::Pool2dOptions{3, 1, 1});
    default:
      return torch::nn::Tanh();
  }
}

enum class Form : uint8_t { sequential, residual, residual_with_relu };

/// The outputs in training and evaluation, the gradients and the buffers. In float64, the layers
/// are called one by one, and by ATen.
std::vector<at::Tensor> results_of(const std::string& letters, Form form, at::ScalarType type) {
  torch::manual_seed(0);
  nn::Sequential chain;
  nn::ResidualBlock block(form == Form::residual_with_relu);
  for (size_t i = 0; i < letters.size(); ++i) {
    block.add(std::to_string(i), chain.push_back(layer_of(letters[i])).occupant());
  }
  chain.to(type);
  const at::Tensor x = at::randn({2, channels, 5, channels}).to(type).requires_grad_();
  const auto forward = [&] {
    if (type == at::kFloat) return form == Form::sequential ? chain.forward(x) : block.forward(x);
    at::Tensor y = x;
    for (const nn::Slot& slot : chain.slots()) y = slot(y);
    if (form != Form::sequential) y = y + x;
    return form == Form::residual_with_relu ? y.relu() : y;
  };

  std::vector results{forward()};
  results[0].square().mean().backward();
  results.push_back(x.grad() * x.numel());
  for (const at::Tensor& parameter : chain.parameters()) results.push_back(parameter.grad());
  chain.eval();
  results.push_back(forward());
  const at::NoGradGuard no_grad;
  results.push_back(forward());
  for (const at::Tensor& buffer : chain.buffers()) results.push_back(buffer);
  return results;
}

}  // namespace

TEST_CASE("any chain of layers gives what they give one by one") {
  std::vector<std::string> chains{"c",   "cr",   "cn", "cnr", "cnrm",  "cna", "crn",
                                  "cnn", "cnrr", "lr", "lnr", "cnrcn", "cm"};
  RandomStream random(RandomKey(3));
  while (chains.size() < 30) {
    std::string& letters = chains.emplace_back(1 + random.below(6), ' ');
    for (char& letter : letters) letter = std::string("ccnnrrlat").at(random.below(9));
  }
  for (const std::string& letters : chains) {
    for (const Form form : {Form::sequential, Form::residual, Form::residual_with_relu}) {
      INFO(letters, ", form ", static_cast<int>(form));
      check_all_close(results_of(letters, form, at::kFloat), results_of(letters, form, at::kDouble),
                      2e-5);
    }
  }
}

TEST_CASE("in training, layers give the same bits fused as with hooks between them") {
  const auto results = [](const std::string& letters, bool hooks) {
    torch::manual_seed(0);
    nn::Sequential chain;
    for (const char letter : letters) {
      nn::Slot& slot = chain.push_back(layer_of(letter));
      if (hooks) slot.intercept([](const at::Tensor&, const at::Tensor& output) { return output; });
    }
    const at::Tensor y = chain.forward(at::randn({25, channels, 29, 27}));
    auto found = torch::autograd::grad({y}, chain.parameters(), {at::randn(y.sizes())});
    found.push_back(y);
    return found;
  };
  on_each_thread_count([&] {
    for (const std::string letters : {"crcnrm", "cnrcna", "cncr"}) {
      CAPTURE(letters);
      check_all_close(results(letters, false), results(letters, true), 0);
    }
  });
}

TEST_CASE("a NaN comes through fused layers, and in evaluation spares the other samples") {
  const at::NoGradGuard no_grad;
  const at::Tensor x = at::randn({2, channels, 8, 8});
  x[0][3][4][4] = std::nan("");
  for (const std::string letters : {"cr", "cnr", "cnrm", "cna"}) {
    CAPTURE(letters);
    nn::Sequential chain;
    for (const char letter : letters) chain.push_back(layer_of(letter));
    chain.eval();
    const at::Tensor y = chain.forward(x);
    CHECK(y[0].select(1, 4).select(1, 4).isnan().all().item<bool>());
    CHECK(y[1].isfinite().all().item<bool>());
    chain.train();
    CHECK(chain.forward(x).isnan().all().item<bool>() == (letters != "cr"));
  }
}

TEST_CASE("what lies between fused layers takes no memory") {
  install_cpu_allocator();
  const at::Tensor x =
      at::randn({512, channels, 16, 16}).contiguous(at::MemoryFormat::ChannelsLast);
  const auto peak_in_inputs = [&](nn::Sequential& chain) {
    const int64_t before = cpu_allocator_statistics().in_use;
    restart_cpu_memory_peak();
    chain.forward(x);
    return static_cast<double>(restart_cpu_memory_peak() - before) /
           static_cast<double>(x.nbytes());
  };
  nn::Sequential pooled{layer_of('n'), layer_of('r'),
                        std::make_shared<nn::AdaptiveAvgPool2d>(1, 1)};
  CHECK(peak_in_inputs(pooled) < 0.5);

  nn::Sequential folded{layer_of('c'), layer_of('n'), layer_of('r')};
  folded.eval();
  const at::NoGradGuard no_grad;
  CHECK(peak_in_inputs(folded) < 1.9);
}

TEST_CASE("a convolution does not keep the large output of a BatchNorm, and loses nothing by it") {
  install_cpu_allocator();
  torch::manual_seed(0);
  const at::Tensor x = at::randn({64, channels, 16, 16}).contiguous(at::MemoryFormat::ChannelsLast);
  nn::Sequential trunk{layer_of('c'), layer_of('n'), layer_of('r')};
  nn::Sequential head{layer_of('c')};
  const at::Tensor weight = head.parameters().front();
  // A copy is kept, as any other input is.
  const auto loss = [&](const at::Tensor& middle, bool copied) {
    return head.forward(copied ? middle.clone() : middle).square().mean();
  };

  const auto held_bytes = [&](bool copied) {
    const at::Tensor graph = loss(trunk.forward(x), copied);
    return cpu_allocator_statistics().in_use;
  };
  CHECK(held_bytes(true) - held_bytes(false) == static_cast<int64_t>(x.nbytes()));

  const auto results = [&](bool copied) {
    using torch::autograd::grad;
    const auto all = trunk.parameters();
    std::vector<at::Tensor> found;
    const auto add = [&](const std::vector<at::Tensor>& more) {
      found.insert(found.end(), more.begin(), more.end());
    };
    const at::Tensor middle = trunk.forward(x);
    const at::Tensor first = loss(middle, copied);
    const at::Tensor second = loss(middle, copied);
    const at::Tensor slope = grad({first}, {weight}, {}, true, /*create_graph=*/true)[0];
    add(grad({slope.square().sum()}, all, {}, /*retain_graph=*/true));
    add(grad({first}, {all[0], weight}));
    // The BatchNorm's own backward pass is over.
    add(grad({second}, {weight}));
    add(grad({loss(middle, copied)}, {weight}));

    // The head's weight is left out, as if it were frozen.
    add(grad({loss(trunk.forward(x), copied)}, all));

    const at::Tensor changed = trunk.forward(x);
    changed.detach().mul_(2);
    add(grad({loss(changed, copied)}, {weight}));
    return found;
  };
  check_all_close(results(false), results(true), 0);
}

}  // namespace composer::test::fusion_test
