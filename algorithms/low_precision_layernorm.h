#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <torch/nn/module.h>

#include <composer/algorithms/apply_at.h>
#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API LowPrecisionLayerNormHparams {
  ApplyAt apply_at = ApplyAt::init;

  void describe(Schema& s);
};

/// Makes each LayerNorm compute in the autocast type while autocast is on. Returns how many layers
/// it changed.
COMPOSER_API int64_t apply_low_precision_layernorm(torch::nn::Module& network);

class COMPOSER_API LowPrecisionLayerNorm
    : public detail::SurgeryAlgorithm<LowPrecisionLayerNorm, LowPrecisionLayerNormHparams,
                                      detail::SurgeryPriority::low_precision_layernorm> {
 public:
  static constexpr PluginInfo info{"low_precision_layernorm",
                                   "Computes LayerNorm in the 16 bits of mixed precision"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// The weights fit a plain LayerNorm as well.
  std::optional<std::string> surgery() const override { return std::nullopt; }
};

}  // namespace composer
