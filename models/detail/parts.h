// What several models are made of.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <composer/models/model_options.h>
#include <composer/nn/layers.h>
#include <composer/nn/residual.h>

namespace composer::detail {

/// A block of convolutions named conv1, conv2, ..., each followed by its BatchNorm. If they change
/// the shape, the shortcut is a 1x1 convolution and a BatchNorm, under `shortcut_name`.
std::shared_ptr<nn::ResidualBlock> resnet_block(const std::vector<nn::Conv2dOptions>& convolutions,
                                                const std::string& shortcut_name);

/// Has no bias, since a BatchNorm follows, and is padded so that only its stride shrinks an image.
nn::Conv2dOptions resnet_conv(int64_t inputs, int64_t outputs, int64_t kernel_size,
                              int64_t stride = 1);

std::shared_ptr<nn::BatchNorm> batch_norm(int64_t channels);
std::shared_ptr<nn::Linear> linear(int64_t inputs, int64_t outputs);

/// Appends global average pooling and the linear layer `fc`.
void add_pooled_head(nn::Sequential& network, int64_t channels, int64_t outputs);

/// What a model of images assumes of a dataset that does not say, and the least that it accepts.
struct ImageNeeds {
  int64_t default_channels = 3;
  int64_t min_size = 1;
};

/// The channels of the dataset's images. Throws ConfigError if they do not suit the model.
int64_t image_channels(std::string_view model, const DataShape& data, ImageNeeds needs);

}  // namespace composer::detail
