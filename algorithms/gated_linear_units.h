#pragma once

#include <cstdint>
#include <optional>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>
#include <composer/nn/activation.h>

namespace composer {

struct COMPOSER_API GatedLinearUnitsHparams {
  std::optional<nn::ActivationKind> act_fn;
  bool gated_layer_bias = false;
  bool non_gated_layer_bias = false;

  void describe(Schema& s);
};

/// Replaces BERT's feed-forward layers with gated ones (Shazeer, 2020), whose weights are new.
/// Returns how many layers it changed.
COMPOSER_API int64_t apply_gated_linear_units(torch::nn::Module& network,
                                              const GatedLinearUnitsHparams& hparams = {});

/// Its priority is high, so that other surgery finds the new layers.
class COMPOSER_API GatedLinearUnits
    : public detail::SurgeryAlgorithm<GatedLinearUnits, GatedLinearUnitsHparams,
                                      detail::SurgeryPriority::gated_linear_units> {
 public:
  static constexpr PluginInfo info{"gated_linear_units",
                                   "Gives BERT's feed-forward layers a learnt gate"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
