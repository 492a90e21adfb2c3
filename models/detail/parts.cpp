#include <composer/models/detail/parts.h>

#include <algorithm>

#include <fmt/ranges.h>
#include <torch/nn.h>

#include <composer/base/error.h>

namespace composer::detail {

std::shared_ptr<nn::ResidualBlock> resnet_block(const std::vector<nn::Conv2dOptions>& convolutions,
                                                const std::string& shortcut_name) {
  const auto kind =
      convolutions.size() == 3 ? nn::ResidualKind::bottleneck : nn::ResidualKind::basic;
  auto block = std::make_shared<nn::ResidualBlock>(/*relu=*/true, kind);
  int64_t stride = 1;
  for (size_t number = 1; const nn::Conv2dOptions& conv : convolutions) {
    block->add(fmt::format("conv{}", number), std::make_shared<nn::Conv2d>(conv));
    block->add(fmt::format("bn{}", number), batch_norm(conv.out_channels));
    if (number < convolutions.size()) {
      block->add(fmt::format("relu{}", number), std::make_shared<nn::ReLU>());
    }
    stride *= conv.stride;
    ++number;
  }

  const nn::Conv2dOptions& first = convolutions.front();
  const int64_t outputs = convolutions.back().out_channels;
  if (stride > 1 || first.in_channels != outputs) {
    nn::Conv2dOptions projection = resnet_conv(first.in_channels, outputs, 1, stride);
    projection.initialize_weight = first.initialize_weight;
    const auto shortcut = std::make_shared<nn::Sequential>();
    shortcut->push_back(std::make_shared<nn::Conv2d>(projection));
    shortcut->push_back(batch_norm(outputs));
    block->set_shortcut(shortcut_name, shortcut);
  }
  return block;
}

nn::Conv2dOptions resnet_conv(int64_t inputs, int64_t outputs, int64_t kernel_size,
                              int64_t stride) {
  return {.in_channels = inputs,
          .out_channels = outputs,
          .kernel_size = kernel_size,
          .stride = stride,
          .padding = kernel_size / 2,
          .bias = false};
}

std::shared_ptr<nn::BatchNorm> batch_norm(int64_t channels) {
  return std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{.num_features = channels});
}

std::shared_ptr<nn::Linear> linear(int64_t inputs, int64_t outputs) {
  return std::make_shared<nn::Linear>(
      nn::LinearOptions{.in_features = inputs, .out_features = outputs});
}

void add_pooled_head(nn::Sequential& network, int64_t channels, int64_t outputs) {
  network.add_slot("avgpool", std::make_shared<nn::AdaptiveAvgPool2d>(1, 1));
  network.add_slot("flatten", torch::nn::Flatten());
  network.add_slot("fc", linear(channels, outputs));
}

int64_t image_channels(std::string_view model, const DataShape& data, ImageNeeds needs) {
  if (data.input.empty()) return needs.default_channels;
  if (data.input.size() != 3) {
    throw ConfigError(
        "{} needs images of shape [channels, height, width], but the dataset's samples have shape "
        "{}; use mlp or sequential",
        model, data.input);
  }
  if (std::min(data.input[1], data.input[2]) < needs.min_size) {
    throw ConfigError(
        "{0} needs images of at least {1}x{1}, but the dataset's have shape {2}; use larger "
        "images or another model",
        model, needs.min_size, data.input);
  }
  return data.input[0];
}

}  // namespace composer::detail
