#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>
#include <composer/base/random.h>

namespace composer {

struct COMPOSER_API GyroDropoutHparams {
  double p = 0.5;
  int64_t sigma = 256;
  int64_t tau = 16;

  void describe(Schema& s);
};

/// All that the masks depend on. Whoever runs the loop advances `step`.
struct GyroClock {
  RandomKey key{0};
  int64_t step = 0;
  int64_t total_steps = 0;
};

/// Replaces each Dropout with one that has `sigma` fixed masks, and trains `tau` of them at a time,
/// each on its part of the batch (Lee et al., 2022). Returns how many layers it changed.
COMPOSER_API int64_t apply_gyro_dropout(torch::nn::Module& network,
                                        const GyroDropoutHparams& hparams,
                                        const std::shared_ptr<const GyroClock>& clock);

class COMPOSER_API GyroDropout
    : public detail::SurgeryAlgorithm<GyroDropout, GyroDropoutHparams,
                                      detail::SurgeryPriority::gyro_dropout> {
 public:
  static constexpr PluginInfo info{
      "gyro_dropout", "Replaces dropout with a fixed set of masks, each trained for long"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  /// Outside training, it is the identity like any dropout.
  std::optional<std::string> surgery() const override { return std::nullopt; }

 private:
  std::shared_ptr<GyroClock> clock_ = std::make_shared<GyroClock>();
};

}  // namespace composer
