#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <torch/nn/module.h>

#include <composer/algorithms/apply_at.h>
#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API LowPrecisionGroupNormHparams {
  ApplyAt apply_at = ApplyAt::init;

  void describe(Schema& s);
};

/// Makes each GroupNorm compute in the autocast type while autocast is on. Returns how many layers
/// it changed.
COMPOSER_API int64_t apply_low_precision_groupnorm(torch::nn::Module& network);

class COMPOSER_API LowPrecisionGroupNorm
    : public detail::SurgeryAlgorithm<LowPrecisionGroupNorm, LowPrecisionGroupNormHparams,
                                      detail::SurgeryPriority::low_precision_groupnorm> {
 public:
  static constexpr PluginInfo info{"low_precision_groupnorm",
                                   "Computes GroupNorm in the 16 bits of mixed precision"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// The weights fit a plain GroupNorm as well.
  std::optional<std::string> surgery() const override { return std::nullopt; }
};

}  // namespace composer
