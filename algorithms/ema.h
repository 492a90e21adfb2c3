#pragma once

#include <optional>
#include <string>

#include <composer/algorithms/detail/shadow_weights.h>
#include <composer/base/time.h>
#include <composer/core/algorithm.h>

namespace composer {

/// Sets each average to smoothing x average + (1 - smoothing) x weight.
COMPOSER_API void update_moving_average(at::TensorList averages, at::TensorList weights,
                                        double smoothing);

struct COMPOSER_API EMAHparams {
  std::optional<Time> half_life;
  std::optional<double> smoothing;
  Time ema_start = 0_dur;
  std::optional<Time> update_interval;
  bool train_with_ema_weights = false;

  void describe(Schema& s);
};

/// The model holds the average whenever it is not being trained: in evaluation and prediction,
/// between steps, and so in checkpoints and at the end.
class COMPOSER_API EMA : public Plugin<EMA, Algorithm, EMAHparams> {
 public:
  static constexpr PluginInfo info{"ema", "Evaluates and saves a moving average of the weights"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// First, so that other algorithms find the live weights back in the model.
  int priority() const override { return 90; }
  std::optional<std::string> conflict_with(const Algorithm& other) const override;

  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  void update(const State& state);
  void put_in_model(bool average, const Model& model);

  /// Whichever of the two the model does not hold.
  detail::ShadowWeights others_;
  bool model_holds_average_ = false;
};

}  // namespace composer
