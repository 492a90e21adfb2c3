#pragma once

#include <optional>
#include <string>

#include <composer/run/detail/tuning/project.h>
#include <composer/run/detail/tuning/trial_folder.h>
#include <composer/run/tune.h>

namespace composer::detail {

/// Runs probes and trials in new processes, unless the project has their results.
class Laboratory {
 public:
  Laboratory(const RunHparams& run, const TuneOptions& options, Project& project);

  Calibration calibrate(const CalibrationPlan& plan);
  /// Only after `calibrate`.
  TrialResult evaluate(Trial trial);

 private:
  /// Empty if trials have the real data anyway, or if it cannot be opened.
  Calibration weigh_real_data() const;
  nlohmann::json probe(const std::string& name, RunHparams run, int ranks,
                       const nlohmann::json& task) const;
  TrialFolder::Outcome attempt(const TrialFolder& folder, const RunHparams& run,
                               const nlohmann::json& task) const;
  TrialResult run_trial(const Trial& trial) const;
  /// The trials' run, which loads as many batches ahead as the real data would.
  RunHparams loading_like(const Calibration& real) const;
  void show(const Trial& trial) const;

  RunHparams run_;
  std::optional<RunHparams> data_run_;
  const TuneOptions& options_;
  Project& project_;
};

}  // namespace composer::detail
