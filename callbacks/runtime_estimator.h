#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/callbacks/clock_unit.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct RuntimeEstimatorHparams {
  int64_t skip_batches = 1;
  ClockUnit time_unit = ClockUnit::hours;

  void describe(Schema& s) {
    s.field("skip_batches", skip_batches, "Leave out this many slow batches after each launch")
        .at_least(0);
    s.field("time_unit", time_unit, "The unit of the estimate");
  }
};

/// Extends the pace of this launch's batches to the end of the run, and adds the evaluations to
/// come, of each evaluator that has run.
class COMPOSER_API RuntimeEstimator
    : public Plugin<RuntimeEstimator, Callback, RuntimeEstimatorHparams> {
 public:
  static constexpr PluginInfo info{"runtime_estimator", "Logs time/remaining_estimate"};
  using Plugin::Plugin;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  struct Progress {
    double fraction = 0;
    double seconds = 0;
  };
  struct Evaluations {
    double count = 0;
    double seconds = 0;
    /// The batches that had been trained at the last one.
    double batch = 0;
  };

  void log_estimate(State& state);

  int64_t batches_seen_ = 0;
  std::optional<Progress> start_;
  /// Where the fraction last rose. With epochs of unknown length, that is once an epoch.
  Progress latest_;
  std::map<std::string, Evaluations, std::less<>> evaluations_;
  bool standalone_ = false;
};

}  // namespace composer
