#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>

namespace composer {

/// A way to replace a network's first weights.
enum class Initializer : uint8_t {
  /// These four set the weights of linear layers and 2-D convolutions. Kaiming's variance is
  /// 2 / fan-in, and Xavier's 2 / (fan-in + fan-out).
  kaiming_normal,
  kaiming_uniform,
  xavier_normal,
  xavier_uniform,
  /// These two set BatchNorm's weight to 1 or to U[0, 1), and its bias to 0.
  bn_ones,
  bn_uniform,
  /// Sets each linear layer's bias to -ln(out_features), a good start for a sigmoid loss.
  linear_log_constant_bias,
};

constexpr auto enum_names(Initializer /*tag*/) {
  return std::to_array<EnumName<Initializer>>({
      {"kaiming_normal", Initializer::kaiming_normal},
      {"kaiming_uniform", Initializer::kaiming_uniform},
      {"xavier_normal", Initializer::xavier_normal},
      {"xavier_uniform", Initializer::xavier_uniform},
      {"bn_ones", Initializer::bn_ones},
      {"bn_uniform", Initializer::bn_uniform},
      {"linear_log_constant_bias", Initializer::linear_log_constant_bias},
  });
}

/// Applies each initializer in turn to the network's layers, both ours and torch::nn's. Draws from
/// LibTorch's default generator.
COMPOSER_API void initialize(torch::nn::Module& network,
                             const std::vector<Initializer>& initializers);

namespace detail {

/// Whether the initializer sets the weights of linear layers and convolutions.
constexpr bool sets_weights(Initializer initializer) { return initializer < Initializer::bn_ones; }

/// torchvision's start for a ResNet's convolutions: normal, with a variance of 2 / fan-out.
void initialize_convolutions_by_fan_out(torch::nn::Module& network);

}  // namespace detail
}  // namespace composer
