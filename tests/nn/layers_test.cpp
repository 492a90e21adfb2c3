#include <memory>
#include <type_traits>

#include <torch/nn.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/nn/layers.h>

#include <tests/support/test.h>

namespace composer::test::layers_test {
namespace {

std::shared_ptr<nn::Sequential> our_network() {
  torch::manual_seed(0);
  auto network = std::make_shared<nn::Sequential>();
  network->push_back(std::make_shared<nn::Conv2d>(nn::Conv2dOptions{1, 6, 3, 1, 1}));
  network->push_back(std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{6}));
  network->push_back(std::make_shared<nn::ReLU>());
  network->push_back(std::make_shared<nn::MaxPool2d>(nn::Pool2dOptions{2}));
  network->push_back(torch::nn::Flatten());
  network->push_back(std::make_shared<nn::Linear>(nn::LinearOptions{96, 2}));
  return network;
}

}  // namespace

TEST_CASE("stock layers have LibTorch's names, outputs and gradients, fast or not") {
  for (const bool fast : {true, false}) {
    const auto ours = our_network();
    nn::set_fast_paths(*ours, fast);
    torch::nn::Sequential twin(
        torch::nn::Conv2d(torch::nn::Conv2dOptions(1, 6, 3).padding(1)), torch::nn::BatchNorm2d(6),
        torch::nn::ReLU(), torch::nn::MaxPool2d(2), torch::nn::Flatten(), torch::nn::Linear(96, 2));
    REQUIRE(ours->named_parameters().keys() == twin->named_parameters().keys());
    REQUIRE(ours->named_buffers().keys() == twin->named_buffers().keys());
    for (const auto& item : twin->named_parameters()) {
      item.value().detach().copy_(ours->named_parameters()[item.key()].detach());
    }

    const at::Tensor x = at::randn({4, 1, 8, 8});
    ours->forward(x).square().mean().backward();
    twin->forward(x).square().mean().backward();
    for (const auto& item : twin->named_parameters()) {
      CHECK(ours->named_parameters()[item.key()].grad().allclose(item.value().grad(), 1e-4, 1e-5));
    }
    for (const auto& item : twin->named_buffers()) {
      CHECK(ours->named_buffers()[item.key()].allclose(item.value(), 1e-5, 1e-6));
    }
    CHECK(ours->slots()[0](x).is_contiguous(at::MemoryFormat::ChannelsLast) == fast);
  }
}

TEST_CASE("replacing a slot changes the forward pass and the parameters") {
  const auto network = our_network();
  network->eval();
  nn::all_slots(*network).back()->replace(torch::nn::Dropout(0.5));
  CHECK(network->forward(at::ones({1, 1, 8, 8})).size(1) == 96);
  CHECK(!network->named_parameters().contains("5.weight"));
  CHECK(!network->slots().back().module()->is_training());
}

TEST_CASE("a slot cannot be copied, and refuses a null module") {
  static_assert(!std::is_copy_constructible_v<nn::Slot>);
  const auto network = our_network();
  const std::shared_ptr<nn::ReLU> none;
  CHECK_FAILS(ConfigError, "'6' was given a null module", network->push_back(none));
  CHECK_FAILS(ConfigError, "'2' was given a null module", network->slots()[2].replace(none));
  CHECK(network->forward(at::ones({2, 1, 8, 8})).size(1) == 2);
}

TEST_CASE("an intercepted layer is not fused away") {
  const auto network = our_network();
  const at::Tensor x = at::randn({4, 1, 8, 8});
  const at::Tensor fused = network->forward(x);
  double lowest = 0;
  network->slots()[1].intercept([&](const at::Tensor& /*input*/, const at::Tensor& output) {
    lowest = output.min().item<double>();
    return output;
  });
  CHECK(network->forward(x).allclose(fused));
  CHECK(lowest < 0);
}

}  // namespace composer::test::layers_test
