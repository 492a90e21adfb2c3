// Tunes a whole run, with each trial in processes of its own. See docs/tuning.md.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/registry.h>
#include <composer/run/run_hparams.h>
#include <composer/tuner/tuner.h>

namespace composer {

/// How `tune` starts its trials, and whom it tells of them.
struct TuneOptions {
  /// A program and its first arguments. It is given a folder too, and must call `run_trial`.
  std::vector<std::string> trial_command;
  /// Take over the results of the same search even if it has finished.
  bool reuse_finished = false;
  /// Sees each trial as it starts, and again with its result.
  std::function<void(const Trial&)> on_trial;
  std::function<void(std::string_view)> on_notice;
};

/// What `tune` has found.
struct TunedRun {
  TuningResult search;
  /// What best.yaml holds: the run with the winning strategy, and with tuning off.
  RunHparams best;
  /// What summary.txt holds.
  std::string summary;
};

/// Searches, and writes to `tuning.project_dir`. Throws OutOfMemoryError if nothing fits,
/// ConfigError if the run cannot work or has nothing to tune, and else Error if no trial completes.
COMPOSER_API TunedRun tune(const RunHparams& written, const TuneOptions& options);

/// Does the part of one rank in the trial that `tune` has prepared in `folder`, and returns the
/// status to exit with. It configures the process.
COMPOSER_API int run_trial(const Registry& registry, const std::filesystem::path& folder);

namespace detail {

COMPOSER_API Strategy strategy_of(const RunHparams& run);

COMPOSER_API RunHparams with_strategy(RunHparams run, const Strategy& strategy);

/// If `autoresume` will find a checkpoint: the run with the strategy that saved it, and with tuning
/// off. A new search could change BatchNorm's batch or the random draws in the middle of the run.
COMPOSER_API std::optional<RunHparams> with_resumed_strategy(Registry registry,
                                                             const RunHparams& run);

}  // namespace detail
}  // namespace composer
