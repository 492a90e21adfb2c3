#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/models/model_options.h>

namespace composer {

/// What follows each hidden layer of an MLP.
enum class Activation : uint8_t { relu, gelu, tanh, sigmoid };

constexpr auto enum_names(Activation /*tag*/) {
  return std::to_array<EnumName<Activation>>({
      {"relu", Activation::relu},
      {"gelu", Activation::gelu},
      {"tanh", Activation::tanh},
      {"sigmoid", Activation::sigmoid},
  });
}

struct MLPHparams {
  std::vector<int64_t> hidden_sizes = {256, 128};
  Activation activation = Activation::relu;
  double dropout = 0;
  ModelOptions common;

  void describe(Schema& s) {
    s.field("hidden_sizes", hidden_sizes, "Units of each hidden layer; [] is a linear model")
        .at_least(1);
    s.field("activation", activation, "Follows each hidden layer");
    s.field("dropout", dropout, "Chance that a hidden unit is zeroed in training")
        .at_least(0)
        .below(1);
    s.mixin(common);
  }
};

/// Flattens each sample. Its linear layers are named fc1, fc2, ...
struct COMPOSER_API MLP : Factory<MLP, Model, MLPHparams> {
  static constexpr PluginInfo info{"mlp", "A multilayer perceptron"};
  static std::shared_ptr<Model> build(const MLPHparams& hparams, const DataShape& data);
};

}  // namespace composer
