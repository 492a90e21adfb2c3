#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <composer/base/detail/descriptor.h>
#include <composer/run/tune.h>

namespace composer::detail {

/// `tuning.project_dir`, and its trials.json, from which an interrupted search goes on. No other
/// process of this machine can have the folder meanwhile.
class Project {
 public:
  /// Takes over what a search of the same run, build and machine has left. One that has ended
  /// with no winner is run anew.
  Project(const RunHparams& run, const TuneOptions& options);

  const std::filesystem::path& path() const { return path_; }
  /// On probes and trials, also before an interruption.
  double seconds_spent() const { return journal_.at("seconds"); }

  std::optional<Calibration> calibration() const;
  void record(const Calibration& calibration, double seconds);
  std::optional<TrialResult> result_of(const Trial& trial) const;
  void record(const Trial& trial, double seconds);
  /// Adds every candidate's settings and prediction.
  void finish(const TuningResult& search, const Testbed& testbed);

  /// Renames what is there, unless it is the same.
  void publish(std::string_view name, const std::string& text) const;
  void notice(const std::string& text) const;

 private:
  void save(double more_seconds);
  void make_room_for(const std::filesystem::path& file) const;

  const TuneOptions& options_;
  std::filesystem::path path_;
  Descriptor locked_;
  nlohmann::json journal_;
};

}  // namespace composer::detail
