#include <composer/models/mnist_classifier.h>

#include <torch/nn.h>

#include <composer/models/detail/parts.h>

namespace composer {
namespace {

constexpr int64_t pooled_size = 4;

/// Averages an image down to a square of `pooled_size`.
class AdaptiveAvgPool2d : public nn::Layer {
 public:
  at::Tensor forward(const at::Tensor& input) override {
    const int64_t height = input.size(-2);
    const int64_t width = input.size(-1);
    if (input.is_cpu() || height % pooled_size != 0 || width % pooled_size != 0) {
      return at::adaptive_avg_pool2d(input, {pooled_size, pooled_size});
    }
    // On a GPU the pooling operators' gradients are slow, and `deterministic_mode` refuses one.
    const at::Tensor windows =
        input.movedim(-3, -1).unflatten(-2, {pooled_size, -1}).unflatten(-4, {pooled_size, -1});
    const int64_t area = windows.size(-4) * windows.size(-2);
    return (windows.sum({-4, -2}) / area).movedim(-1, -3);
  }
};

}  // namespace

std::shared_ptr<Model> MnistClassifier::build(const ModelOptions& hparams, const DataShape& data) {
  const auto conv = [](int64_t inputs, int64_t outputs) {
    return std::make_shared<nn::Conv2d>(
        nn::Conv2dOptions{.in_channels = inputs, .out_channels = outputs, .kernel_size = 3});
  };
  const int64_t channels =
      detail::image_channels(info.name, data, {.default_channels = 1, .min_size = 5});

  const auto network = std::make_shared<nn::Sequential>();
  network->add_slot("conv1", conv(channels, 16)).mark_segment();
  network->add_slot("relu1", std::make_shared<nn::ReLU>());
  network->add_slot("conv2", conv(16, 32)).mark_segment();
  network->add_slot("bn", detail::batch_norm(32));
  network->add_slot("relu2", std::make_shared<nn::ReLU>());
  network->add_slot("pool", std::make_shared<AdaptiveAvgPool2d>());
  network->add_slot("flatten", torch::nn::Flatten());
  network->add_slot("fc1", detail::linear(32 * pooled_size * pooled_size, 32));
  network->add_slot("relu3", std::make_shared<nn::ReLU>());
  network->add_slot("fc2", detail::linear(32, hparams.outputs(data)));
  return hparams.make_model(network, data);
}

}  // namespace composer
