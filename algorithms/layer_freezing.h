#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <torch/nn/module.h>

#include <composer/core/algorithm.h>

namespace composer {

/// How many layers `freeze_layers` has frozen, and their parameters.
struct FrozenLayers {
  int64_t layers = 0;
  /// Those that were trainable before.
  std::vector<at::Tensor> parameters;
};

/// Turns `requires_grad` off in the first `share` of the modules that have parameters and no
/// children. The last of them is never frozen, and does not count. A parent's own parameters go
/// with the next such module.
COMPOSER_API FrozenLayers freeze_layers(torch::nn::Module& network, double share);

struct LayerFreezingHparams {
  double freeze_start = 0.5;
  double freeze_level = 1;

  void describe(Schema& s) {
    s.field("freeze_start", freeze_start, "The part of training after which freezing begins")
        .at_least(0)
        .at_most(1);
    s.field("freeze_level", freeze_level, "The share of the layers that is frozen by the end")
        .at_least(0)
        .at_most(1);
  }
};

/// What is frozen follows from the time at which the epoch began, so there is nothing to save.
class COMPOSER_API LayerFreezing : public Plugin<LayerFreezing, Algorithm, LayerFreezingHparams> {
 public:
  static constexpr PluginInfo info{"layer_freezing", "Stops training the early layers, in turn"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  std::optional<std::string> conflict_with(const Algorithm& other) const override;

 private:
  FrozenLayers frozen_;
  bool has_spared_work_ = false;
};

}  // namespace composer
