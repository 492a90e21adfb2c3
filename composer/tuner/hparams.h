#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer {

/// Whether a search times trials, or only predicts their times.
enum class TuningMode : uint8_t { profile, cost_model };

constexpr auto enum_names(TuningMode /*tag*/) {
  return std::to_array<EnumName<TuningMode>>(
      {{"PROFILE", TuningMode::profile}, {"COSTMODEL", TuningMode::cost_model}});
}

/// A setting that a search may vary.
enum class Dimension : uint8_t { stage, recompute, microbatch, threads, ranks };

constexpr auto enum_names(Dimension /*tag*/) {
  return std::to_array<EnumName<Dimension>>({
      {"stage", Dimension::stage},
      {"recompute", Dimension::recompute},
      {"microbatch", Dimension::microbatch},
      {"threads", Dimension::threads},
      {"ranks", Dimension::ranks},
  });
}

/// The `tuning` block. docs/tuning.md explains it.
struct COMPOSER_API TuningHparams {
  bool enable = false;
  TuningMode mode = TuningMode::profile;
  int profile_start_step = 10;
  int profile_end_step = 30;
  int max_num_trial = 50;
  std::optional<int> early_stop;
  bool debug = false;
  std::filesystem::path project_dir = "OptimizationTuning";
  bool run_after_tuning = true;
  std::vector<Dimension> dimensions;
  bool prune = true;
  double trial_timeout = 600;
  bool real_data = false;

  void describe(Schema& s);
  bool operator==(const TuningHparams&) const = default;

  /// `project_dir`, or its default if that is empty.
  std::filesystem::path folder() const;
};

}  // namespace composer
