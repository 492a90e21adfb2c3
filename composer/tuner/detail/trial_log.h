#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/tuner/tuner.h>

namespace composer::detail {

/// Runs a search's trials, for as long as `max_num_trial` and `early_stop` allow.
class TrialLog {
 public:
  TrialLog(const TuningHparams& hparams, const Testbed& testbed)
      : hparams_(hparams), testbed_(testbed) {}

  /// Returns nothing, and runs nothing, if the search has to end.
  std::optional<TrialStatus> run(Trial trial) {
    const int patience = hparams_.early_stop.value_or(0);
    if (best_ && patience > 0 && std::ssize(trials_) - 1 - *best_ >= patience) {
      ended_by_ = "early_stop";
    } else if (std::ssize(trials_) >= hparams_.max_num_trial) {
      ended_by_ = "max_num_trial";
    }
    if (ended_by_) return std::nullopt;
    return add(std::move(trial)).status;
  }

  /// Whether there is room for so many calls of `add`.
  bool allows(int more) const {
    return !ended_by_ && std::ssize(trials_) + more <= hparams_.max_num_trial;
  }
  /// Runs the trial whatever the limits say.
  const TrialResult& add(Trial trial) {
    trial.result = testbed_.evaluate(trial);
    if (trial.result->score() > (best_ ? best()->result->score() : 0)) best_ = trials_.size();
    return *trials_.emplace_back(std::move(trial)).result;
  }

  const std::vector<Trial>& trials() const { return trials_; }
  /// Null until a trial has completed.
  const Trial* best() const { return best_ ? &trials_[*best_] : nullptr; }
  bool has_run(const Trial& trial) const {
    return std::ranges::count(trials_, trial.name, &Trial::name) > 0;
  }
  /// The key that has refused a trial, if any.
  std::optional<std::string_view> ended_by() const { return ended_by_; }

 private:
  const TuningHparams& hparams_;
  const Testbed& testbed_;
  std::vector<Trial> trials_;
  std::optional<int> best_;
  std::optional<std::string_view> ended_by_;
};

}  // namespace composer::detail
