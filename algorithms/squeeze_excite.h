#pragma once

#include <cstdint>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API SqueezeExciteHparams {
  double latent_channels = 64;
  int64_t min_channels = 128;

  void describe(Schema& s);
};

/// Follows wide convolutions with a gate on their channels, computed from the channels' means (Hu
/// et al., 2018). Returns how many layers it changed.
COMPOSER_API int64_t apply_squeeze_excite(torch::nn::Module& network,
                                          const SqueezeExciteHparams& hparams = {});

class COMPOSER_API SqueezeExcite
    : public detail::SurgeryAlgorithm<SqueezeExcite, SqueezeExciteHparams,
                                      detail::SurgeryPriority::squeeze_excite> {
 public:
  static constexpr PluginInfo info{
      "squeeze_excite", "Lets wide convolutions weigh their channels by the whole image"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
