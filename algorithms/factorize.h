#pragma once

#include <cstdint>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API FactorizeHparams {
  bool factorize_convs = true;
  bool factorize_linears = true;
  int64_t min_channels = 256;
  double latent_channels = 0.25;
  int64_t min_features = 256;
  double latent_features = 128;

  void describe(Schema& s);
};

/// Replaces wide convolutions and linear layers with two of low rank, where that saves work (Zhang
/// et al., 2015). The new layers start from random weights. Returns how many layers it changed.
COMPOSER_API int64_t apply_factorization(torch::nn::Module& network,
                                         const FactorizeHparams& hparams = {});

class COMPOSER_API Factorize : public detail::SurgeryAlgorithm<Factorize, FactorizeHparams,
                                                               detail::SurgeryPriority::factorize> {
 public:
  static constexpr PluginInfo info{"factorize", "Splits wide layers into two thin ones"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
