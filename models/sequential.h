#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <composer/models/model_options.h>

namespace composer {

/// Layers that are not built, such as `layers::Conv2d::with({...})` of models/layers.h.
using LayerChoices = std::vector<Choice<nn::Layer>>;

struct SequentialHparams {
  LayerChoices layers;
  ModelOptions common;

  void describe(Schema& s) {
    s.field("layers", layers, "In order; each takes its input size from the one before").required();
    s.mixin(common);
  }
};

/// Parameters are named by position, as in torch.nn.Sequential: `0.weight`, `3.1.bias`.
struct COMPOSER_API Sequential : Factory<Sequential, Model, SequentialHparams> {
  static constexpr PluginInfo info{"sequential", "A model written as a list of layers"};
  static std::shared_ptr<Model> build(const SequentialHparams& hparams, const DataShape& data);
};

namespace detail {

struct BuiltLayers {
  std::vector<std::shared_ptr<nn::Layer>> layers;
  /// Of one sample.
  std::vector<int64_t> output;
};

/// Builds each layer for the output of the one before. Only the last linear layer is told the
/// classes and targets of `data`. Throws ConfigError with the position of a layer that fails.
BuiltLayers build_layers(const LayerChoices& choices, const DataShape& data);

}  // namespace detail
}  // namespace composer
