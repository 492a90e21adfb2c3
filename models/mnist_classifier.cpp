#include <composer/models/mnist_classifier.h>

#include <torch/nn.h>

#include <composer/models/detail/parts.h>

namespace composer {
namespace {

constexpr int64_t pooled_size = 4;

}  // namespace

std::shared_ptr<Model> MnistClassifier::build(const ModelOptions& hparams, const DataShape& data) {
  const auto conv = [](int64_t inputs, int64_t outputs) {
    return std::make_shared<nn::Conv2d>(
        nn::Conv2dOptions{.in_channels = inputs, .out_channels = outputs, .kernel_size = 3});
  };
  const int64_t channels =
      detail::image_channels(info.name, data, {.default_channels = 1, .min_size = 5});

  const auto network = std::make_shared<nn::Sequential>();
  network->add_slot("conv1", conv(channels, 16));
  network->add_slot("relu1", std::make_shared<nn::ReLU>());
  network->add_slot("conv2", conv(16, 32));
  network->add_slot("bn", detail::batch_norm(32));
  network->add_slot("relu2", std::make_shared<nn::ReLU>());
  network->add_slot("pool", std::make_shared<nn::AdaptiveAvgPool2d>(pooled_size, pooled_size));
  network->add_slot("flatten", torch::nn::Flatten());
  network->add_slot("fc1", detail::linear(32 * pooled_size * pooled_size, 32));
  network->add_slot("relu3", std::make_shared<nn::ReLU>());
  network->add_slot("fc2", detail::linear(32, hparams.outputs(data)));
  return hparams.make_model(network, data);
}

}  // namespace composer
