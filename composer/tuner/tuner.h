#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/tuner/detail/calibration.h>
#include <composer/tuner/strategy.h>
#include <composer/tuner/trial.h>

namespace composer {

/// The run and the machine, as far as a search needs them. `composer::tune` makes one that starts
/// processes. What its functions throw ends the search.
struct COMPOSER_API Testbed {
  /// The global batch, which no strategy changes.
  int64_t batch_size = 1;
  int cpus = 1;
  /// 0 for a run on the CPU. Otherwise each rank takes one, and memory is that of the GPU.
  int gpus = 0;
  /// Of each rank. Unset: the ranks divide `machine_memory`, or on GPUs have as much each.
  std::optional<int64_t> memory_limit;
  int64_t machine_memory = std::numeric_limits<int64_t>::max();

  /// Called once, before any trial.
  std::function<detail::Calibration(const detail::CalibrationPlan&)> calibrate;
  /// Runs one trial, and tells of its failure in the result. COSTMODEL needs none.
  std::function<TrialResult(const Trial&)> evaluate;
  /// If set, it sees each of the result's notices as soon as that is known.
  std::function<void(std::string_view)> on_notice;

  /// The bytes that each of the strategy's ranks may hold.
  int64_t memory_of_rank(const Strategy& strategy) const;
};

/// What a search has tried, and what it has chosen.
struct TuningResult {
  /// Those that were run, in that order.
  std::vector<Trial> trials;
  /// Those that were only predicted, fastest first.
  std::vector<Trial> untried;
  /// The given strategy with its tuned settings replaced. Unset if nothing works, or if there
  /// was nothing to try.
  std::optional<Trial> best;
  /// Whether `max_num_trial` or `early_stop` has refused a trial.
  bool was_cut_short = false;
  /// What the user should know about the search or its winner.
  std::vector<std::string> notices;
};

/// Finds the fastest strategy that fits in memory. See docs/tuning.md.
class COMPOSER_API Tuner {
 public:
  /// Throws ConfigError for settings that cannot work.
  explicit Tuner(Strategy strategy);

  /// The Tuner's own copy. With `run_after_tuning`, it becomes the winner.
  const Strategy& dist_strategy() const { return strategy_; }
  /// Which of `sharding` and `recompute` were given with `enable_tuning`.
  const std::vector<std::string>& tuning_passes_name() const { return passes_; }

  /// Runs the search. Throws ConfigError if the testbed is incomplete, or its ranks cannot work.
  TuningResult tune(const Testbed& testbed);

 private:
  /// Whether the search asks for probes, and not only for a look at the model.
  bool needs_cost_model() const;

  Strategy given_;
  Strategy strategy_;
  std::vector<std::string> passes_;
};

}  // namespace composer
