#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/run/run_hparams.h>
#include <composer/tuner/trial.h>

namespace composer::detail {

/// What passes between `tune` and `run_trial`.
namespace trial_protocol {

inline constexpr std::string_view run_file = "run.yaml";
/// Has `task`; for `probe_model` also `thread_counts`, and for `time_steps` the calibration's
/// `fixed_bytes` and `opening_bytes`.
inline constexpr std::string_view task_file = "task.json";
/// From rank 0.
inline constexpr std::string_view answer_file = "answer.json";

inline constexpr std::string_view time_steps = "time_steps";
inline constexpr std::string_view probe_data = "probe_data";
inline constexpr std::string_view probe_model = "probe_model";
inline constexpr std::string_view probe_link = "probe_link";

inline constexpr int failure_status = 1;
inline constexpr int bad_config_status = 2;
inline constexpr int out_of_memory_status = 3;

}  // namespace trial_protocol

/// The files of one trial or probe. Without `keep`, they go with this object. Files of others stay.
class TrialFolder {
 public:
  TrialFolder(std::filesystem::path path, bool keep);
  ~TrialFolder();
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;

  struct Outcome {
    /// Its cost is left for the caller to fill in.
    TrialResult result;
    /// Of the rank that failed first.
    int exit_status = 0;
    nlohmann::json answer;
  };
  /// Runs the task in as many new processes as the run has ranks, within its `trial_timeout`.
  Outcome run(std::vector<std::string> command, const RunHparams& run,
              const nlohmann::json& task) const;

  void record(const TrialResult& result) const;

 private:
  void clear() const;

  std::filesystem::path path_;
  bool keep_;
};

}  // namespace composer::detail
