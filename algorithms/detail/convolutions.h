// One view of our Conv2d and LibTorch's.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <torch/nn/modules/conv.h>

#include <composer/nn/layers.h>

namespace composer::detail {

struct ConvolutionView {
  at::Tensor weight;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  std::array<int64_t, 2> stride{};
};

/// Unset unless the module is a two-dimensional convolution, or a subclass of one.
inline std::optional<ConvolutionView> view_convolution(const torch::nn::Module& module) {
  if (const auto* ours = module.as<nn::Conv2d>()) {
    const nn::Conv2dOptions& options = ours->options;
    return ConvolutionView{ours->weight,
                           options.in_channels,
                           options.out_channels,
                           options.groups,
                           {options.stride, options.stride}};
  }
  if (const auto* theirs = module.as<torch::nn::Conv2d>()) {
    const auto& options = theirs->options;
    return ConvolutionView{theirs->weight, options.in_channels(), options.out_channels(),
                           options.groups(), *options.stride()};
  }
  return std::nullopt;
}

}  // namespace composer::detail
