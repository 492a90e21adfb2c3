// Small networks for tests of surgery. scripts/record/surgery.py has their twins.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/core/stateful.h>
#include <composer/nn/layers.h>
#include <composer/nn/residual.h>

namespace composer::test {

using Network = std::shared_ptr<nn::Sequential>;

inline Network chain(std::initializer_list<nn::AnyLayer> layers) {
  return std::make_shared<nn::Sequential>(layers);
}

inline auto conv(int64_t inputs, int64_t outputs, int64_t size, int64_t stride, bool bias) {
  return std::make_shared<nn::Conv2d>(
      nn::Conv2dOptions{inputs, outputs, size, stride, size / 2, 1, 1, bias});
}

inline auto norm(int64_t channels) {
  return std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{channels});
}

inline auto relu() { return std::make_shared<nn::ReLU>(); }

/// From [3, 8, 8] to 5 classes, of our layers.
inline Network convnet() {
  return chain({conv(3, 4, 3, 1, false), norm(4), relu(),
                std::make_shared<nn::MaxPool2d>(nn::Pool2dOptions{3, 2, 1}), conv(4, 6, 3, 2, true),
                std::make_shared<nn::GroupNorm>(nn::GroupNormOptions{2, 6}), relu(),
                conv(6, 4, 1, 1, true), torch::nn::Flatten(),
                std::make_shared<nn::Linear>(nn::LinearOptions{16, 5})});
}

/// The same, of LibTorch's.
inline Network torch_convnet() {
  namespace t = torch::nn;
  return chain({t::Conv2d(t::Conv2dOptions(3, 4, 3).padding(1).bias(false)), t::BatchNorm2d(4),
                t::ReLU(), t::MaxPool2d(t::MaxPool2dOptions(3).stride(2).padding(1)),
                t::Conv2d(t::Conv2dOptions(4, 6, 3).stride(2).padding(1)), t::GroupNorm(2, 6),
                t::ReLU(), t::Conv2d(6, 4, 1), t::Flatten(), t::Linear(16, 5)});
}

inline auto bottleneck(int64_t width, int64_t stride) {
  auto block = std::make_shared<nn::ResidualBlock>(true, nn::ResidualKind::bottleneck);
  block->add("conv1", conv(4, width, 1, 1, false));
  block->add("bn1", norm(width));
  block->add("relu1", relu());
  block->add("conv2", conv(width, width, 3, stride, false));
  block->add("bn2", norm(width));
  block->add("relu2", relu());
  block->add("conv3", conv(width, 4 * width, 1, 1, false));
  block->add("bn3", norm(4 * width));
  if (stride > 1) {
    block->set_shortcut("downsample",
                        chain({conv(4, 4 * width, 1, stride, false), norm(4 * width)}));
  }
  return block;
}

/// From [3, 8, 8] to [8, 1, 1].
inline Network bottlenecks() {
  return chain({conv(3, 4, 1, 1, true), relu(), bottleneck(1, 1), bottleneck(1, 1),
                bottleneck(2, 2), torch::nn::AvgPool2d(4)});
}

/// Fixed values without a pattern.
inline at::Tensor wave(at::IntArrayRef shape, int64_t phase = 0) {
  const at::Tensor steps = at::arange(c10::multiply_integers(shape), at::kDouble);
  return ((steps.square() * 0.37) + phase).sin().to(at::kFloat).view(shape);
}

inline std::set<std::string> names_of(const NamedTensors& tensors) {
  std::set<std::string> names;
  for (const auto& item : tensors) names.insert(item.first);
  return names;
}

}  // namespace composer::test
