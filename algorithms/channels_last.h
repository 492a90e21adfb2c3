#pragma once

#include <torch/nn/module.h>

#include <composer/core/algorithm.h>

namespace composer {

/// Stores the network's 4-dimensional tensors as NHWC, so that its convolutions compute that way.
/// Our own layers do so already unless `fast_paths` is false.
COMPOSER_API void apply_channels_last(torch::nn::Module& network);

class COMPOSER_API ChannelsLast : public Plugin<ChannelsLast, Algorithm, NoHparams> {
 public:
  static constexpr PluginInfo info{"channels_last", "Stores any model's weights as NHWC"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// Last, to catch the layers that other algorithms add.
  int priority() const override { return -100; }
};

}  // namespace composer
