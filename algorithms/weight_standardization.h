#pragma once

#include <cstdint>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API WeightStandardizationHparams {
  int64_t n_last_layers_ignore = 0;

  void describe(Schema& s);
};

/// Makes convolutions standardise each filter as they use it (Qiao et al., 2019). Returns how many
/// layers it changed.
COMPOSER_API int64_t apply_weight_standardization(torch::nn::Module& network,
                                                  const WeightStandardizationHparams& hparams = {});

class COMPOSER_API WeightStandardization
    : public detail::SurgeryAlgorithm<WeightStandardization, WeightStandardizationHparams,
                                      detail::SurgeryPriority::weight_standardization> {
 public:
  static constexpr PluginInfo info{"weight_standardization",
                                   "Convolves with filters of mean 0 and variance 1"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
