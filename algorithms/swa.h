#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <composer/algorithms/detail/shadow_weights.h>
#include <composer/base/enum_names.h>
#include <composer/base/time.h>
#include <composer/core/algorithm.h>

namespace composer {

/// Makes the means of `count` sets of weights the means of those and one more.
COMPOSER_API void update_mean(at::TensorList means, at::TensorList weights, int64_t count);

/// The shape of the learning rate's move to `swa_lr`.
enum class AnnealStrategy : uint8_t { linear, cos };

constexpr auto enum_names(AnnealStrategy /*tag*/) {
  using enum AnnealStrategy;
  return std::to_array<EnumName<AnnealStrategy>>(
      {{"linear", linear}, {"lin", linear}, {"cos", cos}, {"cosine", cos}});
}

struct COMPOSER_API SWAHparams {
  Time swa_start = 0.7_dur;
  Time swa_end = 0.97_dur;
  Time update_interval = 1_ep;
  bool schedule_swa_lr = false;
  AnnealStrategy anneal_strategy = AnnealStrategy::linear;
  int64_t anneal_steps = 10;
  std::optional<double> swa_lr;

  void describe(Schema& s);
};

/// Stochastic weight averaging (Izmailov et al., 2018).
class COMPOSER_API SWA : public Plugin<SWA, Algorithm, SWAHparams> {
 public:
  static constexpr PluginInfo info{"swa", "Replaces the weights with their mean late in training"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  std::optional<std::string> conflict_with(const Algorithm& other) const override;

  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  struct Progress {
    /// The batches or epochs that have ended since `swa_start`.
    int64_t periods = 0;
    int64_t samples = 0;
    bool finished = false;
    /// Of every group of every learner, at the first sample.
    std::vector<double> first_rates;
  };

  void take_sample(const State& state);
  void finish(const State& state);
  void anneal(State& state) const;

  detail::ShadowWeights means_;
  Progress progress_;
};

}  // namespace composer
