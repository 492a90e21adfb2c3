// The layers of a `sequential` model. Hparams have PyTorch's names and defaults, less the sizes of
// the input, which are inferred. Kernels, strides and padding are square.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <composer/models/sequential.h>

namespace composer::layers {

struct COMPOSER_API Conv2dHparams {
  int64_t out_channels = 0;
  int64_t kernel_size = 0;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;

  void describe(Schema& s);
};

struct COMPOSER_API Conv2d : Factory<Conv2d, nn::Layer, Conv2dHparams> {
  static constexpr PluginInfo info{"conv2d", "A 2-D convolution"};
  static std::shared_ptr<nn::Layer> build(const Conv2dHparams& hparams, const DataShape& data);
};

struct COMPOSER_API LinearHparams {
  std::optional<int64_t> out_features;
  bool bias = true;

  void describe(Schema& s);
};

struct COMPOSER_API Linear : Factory<Linear, nn::Layer, LinearHparams> {
  static constexpr PluginInfo info{"linear", "A linear map of the last dimension"};
  static std::shared_ptr<nn::Layer> build(const LinearHparams& hparams, const DataShape& data);
};

struct COMPOSER_API BatchNormHparams {
  double eps = 1e-5;
  double momentum = 0.1;

  void describe(Schema& s);
};

struct COMPOSER_API BatchNorm : Factory<BatchNorm, nn::Layer, BatchNormHparams> {
  static constexpr PluginInfo info{"batch_norm", "Normalises each channel over the batch"};
  static std::shared_ptr<nn::Layer> build(const BatchNormHparams& hparams, const DataShape& data);
};

struct COMPOSER_API GroupNormHparams {
  int64_t num_groups = 0;
  double eps = 1e-5;

  void describe(Schema& s);
};

struct COMPOSER_API GroupNorm : Factory<GroupNorm, nn::Layer, GroupNormHparams> {
  static constexpr PluginInfo info{"group_norm", "Normalises groups of a sample's channels"};
  static std::shared_ptr<nn::Layer> build(const GroupNormHparams& hparams, const DataShape& data);
};

struct COMPOSER_API LayerNormHparams {
  std::vector<int64_t> normalized_shape;
  double eps = 1e-5;

  void describe(Schema& s);
};

struct COMPOSER_API LayerNorm : Factory<LayerNorm, nn::Layer, LayerNormHparams> {
  static constexpr PluginInfo info{"layer_norm", "Normalises a sample's last dimensions"};
  static std::shared_ptr<nn::Layer> build(const LayerNormHparams& hparams, const DataShape& data);
};

struct COMPOSER_API PoolHparams {
  int64_t kernel_size = 0;
  std::optional<int64_t> stride;
  int64_t padding = 0;

  void describe(Schema& s);
};

struct COMPOSER_API MaxPool2d : Factory<MaxPool2d, nn::Layer, PoolHparams> {
  static constexpr PluginInfo info{"max_pool2d", "The largest value of each window"};
  static std::shared_ptr<nn::Layer> build(const PoolHparams& hparams, const DataShape& data);
};

struct COMPOSER_API AvgPool2d : Factory<AvgPool2d, nn::Layer, PoolHparams> {
  static constexpr PluginInfo info{"avg_pool2d", "The mean of each window"};
  static std::shared_ptr<nn::Layer> build(const PoolHparams& hparams, const DataShape& data);
};

struct COMPOSER_API AdaptivePoolHparams {
  std::vector<int64_t> output_size;

  void describe(Schema& s);
};

struct COMPOSER_API AdaptiveAvgPool2d : Factory<AdaptiveAvgPool2d, nn::Layer, AdaptivePoolHparams> {
  static constexpr PluginInfo info{"adaptive_avg_pool2d", "Averages an image down to a size"};
  static std::shared_ptr<nn::Layer> build(const AdaptivePoolHparams& hparams,
                                          const DataShape& data);
};

struct COMPOSER_API DropoutHparams {
  double p = 0.5;

  void describe(Schema& s);
};

struct COMPOSER_API Dropout : Factory<Dropout, nn::Layer, DropoutHparams> {
  static constexpr PluginInfo info{"dropout", "Zeroes random values in training"};
  static std::shared_ptr<nn::Layer> build(const DropoutHparams& hparams, const DataShape& data);
};

struct COMPOSER_API ResidualHparams {
  LayerChoices layers;
  bool relu = false;

  void describe(Schema& s);
};

struct COMPOSER_API Residual : Factory<Residual, nn::Layer, ResidualHparams> {
  static constexpr PluginInfo info{"residual", "Adds its input to the output of its layers"};
  static std::shared_ptr<nn::Layer> build(const ResidualHparams& hparams, const DataShape& data);
};

struct COMPOSER_API Flatten : Factory<Flatten, nn::Layer, NoHparams> {
  static constexpr PluginInfo info{"flatten", "Makes each sample a vector"};
  static std::shared_ptr<nn::Layer> build(const NoHparams& hparams, const DataShape& data);
};

struct COMPOSER_API ReLU : Factory<ReLU, nn::Layer, NoHparams> {
  static constexpr PluginInfo info{"relu", "max(x, 0)"};
  static std::shared_ptr<nn::Layer> build(const NoHparams& hparams, const DataShape& data);
};

struct COMPOSER_API GELU : Factory<GELU, nn::Layer, NoHparams> {
  static constexpr PluginInfo info{"gelu", "The Gaussian error linear unit"};
  static std::shared_ptr<nn::Layer> build(const NoHparams& hparams, const DataShape& data);
};

struct COMPOSER_API Tanh : Factory<Tanh, nn::Layer, NoHparams> {
  static constexpr PluginInfo info{"tanh", "The hyperbolic tangent"};
  static std::shared_ptr<nn::Layer> build(const NoHparams& hparams, const DataShape& data);
};

struct COMPOSER_API Sigmoid : Factory<Sigmoid, nn::Layer, NoHparams> {
  static constexpr PluginInfo info{"sigmoid", "1 / (1 + exp(-x))"};
  static std::shared_ptr<nn::Layer> build(const NoHparams& hparams, const DataShape& data);
};

}  // namespace composer::layers
