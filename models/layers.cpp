#include <composer/models/layers.h>

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/ranges.h>
#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/nn/layer_norm.h>
#include <composer/nn/layers.h>
#include <composer/nn/residual.h>

namespace composer::layers {
namespace {

/// Keeps sums and products of a window's sizes far from overflow.
constexpr int max_window = 1 << 16;

/// Makes a Layer of a module of LibTorch's that has no parameters to name.
std::shared_ptr<nn::Layer> wrap(nn::AnyLayer module) {
  auto layer = std::make_shared<nn::Sequential>();
  layer->push_back(std::move(module));
  return layer;
}

const std::vector<int64_t>& input_of(const DataShape& data) {
  if (data.input.empty()) throw ConfigError("a layer needs the shape of its input");
  return data.input;
}

void require_images(const DataShape& data, int64_t window = 1, int64_t padding = 0) {
  if (data.input.size() != 3) {
    throw ConfigError("it needs [channels, height, width]; put it before flatten, or remove it");
  }
  if (std::min(data.input[1], data.input[2]) + 2 * padding < window) {
    throw ConfigError(
        "its window of {0}x{0} is larger than the image; lower kernel_size, add padding, or "
        "shrink the image less before it",
        window);
  }
}

template <class Pool>
std::shared_ptr<nn::Layer> make_pool(const PoolHparams& hparams, const DataShape& data) {
  require_images(data, hparams.kernel_size, hparams.padding);
  return std::make_shared<Pool>(
      nn::Pool2dOptions{.kernel_size = hparams.kernel_size,
                        .stride = hparams.stride.value_or(hparams.kernel_size),
                        .padding = hparams.padding});
}

}  // namespace

void Conv2dHparams::describe(Schema& s) {
  s.field("out_channels", out_channels, "Filters").required().at_least(1);
  s.field("kernel_size", kernel_size, "Side of a filter")
      .required()
      .at_least(1)
      .at_most(max_window);
  s.field("stride", stride, "Step between windows").at_least(1).at_most(max_window);
  s.field("padding", padding, "Zeros added on each side").at_least(0).at_most(max_window);
  s.field("dilation", dilation, "Step between a filter's taps").at_least(1).at_most(max_window);
  s.field("groups", groups, "Sets of channels that are convolved apart").at_least(1);
  s.field("bias", bias, "Add a learned value to each channel");
}

std::shared_ptr<nn::Layer> Conv2d::build(const Conv2dHparams& hparams, const DataShape& data) {
  require_images(data, hparams.dilation * (hparams.kernel_size - 1) + 1, hparams.padding);
  return std::make_shared<nn::Conv2d>(nn::Conv2dOptions{.in_channels = data.input[0],
                                                        .out_channels = hparams.out_channels,
                                                        .kernel_size = hparams.kernel_size,
                                                        .stride = hparams.stride,
                                                        .padding = hparams.padding,
                                                        .dilation = hparams.dilation,
                                                        .groups = hparams.groups,
                                                        .bias = hparams.bias});
}

void LinearHparams::describe(Schema& s) {
  s.field("out_features", out_features,
          "Outputs; for the model's last linear layer, by default the classes or targets")
      .at_least(1);
  s.field("bias", bias, "Add a learned value to each output");
}

std::shared_ptr<nn::Layer> Linear::build(const LinearHparams& hparams, const DataShape& data) {
  const auto task_outputs = data.num_targets ? data.num_targets : data.num_classes;
  const auto outputs = hparams.out_features ? hparams.out_features : task_outputs;
  if (!outputs) {
    throw ConfigError(
        "give it out_features; only the model's last linear layer takes them from the dataset");
  }
  return std::make_shared<nn::Linear>(nn::LinearOptions{
      .in_features = input_of(data).back(), .out_features = *outputs, .bias = hparams.bias});
}

void BatchNormHparams::describe(Schema& s) {
  s.field("eps", eps, "Added to the variance").above(0);
  s.field("momentum", momentum, "Share of each batch in the running statistics")
      .at_least(0)
      .at_most(1);
}

std::shared_ptr<nn::Layer> BatchNorm::build(const BatchNormHparams& hparams,
                                            const DataShape& data) {
  return std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{
      .num_features = input_of(data).front(), .eps = hparams.eps, .momentum = hparams.momentum});
}

void GroupNormHparams::describe(Schema& s) {
  s.field("num_groups", num_groups, "Sets of channels that are normalised apart")
      .required()
      .at_least(1);
  s.field("eps", eps, "Added to the variance").above(0);
}

std::shared_ptr<nn::Layer> GroupNorm::build(const GroupNormHparams& hparams,
                                            const DataShape& data) {
  return std::make_shared<nn::GroupNorm>(
      nn::GroupNormOptions{.num_groups = hparams.num_groups,
                           .num_channels = input_of(data).front(),
                           .eps = hparams.eps});
}

void LayerNormHparams::describe(Schema& s) {
  s.field("normalized_shape", normalized_shape, "The input's last sizes; by default only the last")
      .at_least(1);
  s.field("eps", eps, "Added to the variance").above(0);
}

std::shared_ptr<nn::Layer> LayerNorm::build(const LayerNormHparams& hparams,
                                            const DataShape& data) {
  const auto& input = input_of(data);
  std::vector<int64_t> shape = hparams.normalized_shape;
  if (shape.empty()) shape = {input.back()};
  if (shape.size() > input.size() || !std::equal(shape.rbegin(), shape.rend(), input.rbegin())) {
    throw ConfigError("normalized_shape is {}, but must be the end of the input's shape", shape);
  }
  return std::make_shared<nn::LayerNorm>(shape, hparams.eps);
}

void PoolHparams::describe(Schema& s) {
  s.field("kernel_size", kernel_size, "Side of a window")
      .required()
      .at_least(1)
      .at_most(max_window);
  s.field("stride", stride, "Step between windows; by default kernel_size")
      .at_least(1)
      .at_most(max_window);
  s.field("padding", padding, "Border added on each side").at_least(0);
  s.check(padding <= kernel_size / 2, "padding", "must be at most half of kernel_size");
}

std::shared_ptr<nn::Layer> MaxPool2d::build(const PoolHparams& hparams, const DataShape& data) {
  return make_pool<nn::MaxPool2d>(hparams, data);
}

std::shared_ptr<nn::Layer> AvgPool2d::build(const PoolHparams& hparams, const DataShape& data) {
  return make_pool<nn::AvgPool2d>(hparams, data);
}

void AdaptivePoolHparams::describe(Schema& s) {
  s.field("output_size", output_size, "One size for both sides, or [height, width]")
      .required()
      .at_least(1)
      .at_most(max_window);
  s.check(output_size.size() <= 2, "output_size", "must be one size, or [height, width]");
}

std::shared_ptr<nn::Layer> AdaptiveAvgPool2d::build(const AdaptivePoolHparams& hparams,
                                                    const DataShape& data) {
  require_images(data);
  return std::make_shared<nn::AdaptiveAvgPool2d>(hparams.output_size.front(),
                                                 hparams.output_size.back());
}

void DropoutHparams::describe(Schema& s) {
  s.field("p", p, "Chance that a value is zeroed").at_least(0).below(1);
}

std::shared_ptr<nn::Layer> Dropout::build(const DropoutHparams& hparams,
                                          const DataShape& /*data*/) {
  return wrap(torch::nn::Dropout(hparams.p));
}

void ResidualHparams::describe(Schema& s) {
  s.field("layers", layers, "In order; together they must keep the input's shape").required();
  s.field("relu", relu, "Apply ReLU to the sum; faster than a relu layer after this one");
}

std::shared_ptr<nn::Layer> Residual::build(const ResidualHparams& hparams, const DataShape& data) {
  const auto [children, shape] = detail::build_layers(hparams.layers, {.input = input_of(data)});
  if (shape != data.input) {
    throw ConfigError("its layers give the shape {}, but must keep that of the input", shape);
  }
  auto block = std::make_shared<nn::ResidualBlock>(hparams.relu);
  for (size_t i = 0; i < children.size(); ++i) block->add(std::to_string(i), children[i]);
  return block;
}

std::shared_ptr<nn::Layer> Flatten::build(const NoHparams& /*hparams*/, const DataShape& /*data*/) {
  return wrap(torch::nn::Flatten());
}

std::shared_ptr<nn::Layer> ReLU::build(const NoHparams& /*hparams*/, const DataShape& /*data*/) {
  return std::make_shared<nn::ReLU>();
}

std::shared_ptr<nn::Layer> GELU::build(const NoHparams& /*hparams*/, const DataShape& /*data*/) {
  return wrap(torch::nn::GELU());
}

std::shared_ptr<nn::Layer> Tanh::build(const NoHparams& /*hparams*/, const DataShape& /*data*/) {
  return wrap(torch::nn::Tanh());
}

std::shared_ptr<nn::Layer> Sigmoid::build(const NoHparams& /*hparams*/, const DataShape& /*data*/) {
  return wrap(torch::nn::Sigmoid());
}

}  // namespace composer::layers
