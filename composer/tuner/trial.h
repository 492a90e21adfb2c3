#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <composer/base/enum_names.h>
#include <composer/tuner/cost_model.h>
#include <composer/tuner/strategy.h>

namespace composer {

/// How a trial has ended. `invalid`: the run has refused its configuration.
enum class TrialStatus : uint8_t { completed, out_of_memory, timed_out, failed, invalid };

constexpr auto enum_names(TrialStatus /*unused*/) {
  return std::to_array<EnumName<TrialStatus>>({
      {"completed", TrialStatus::completed},
      {"out of memory", TrialStatus::out_of_memory},
      {"timed out", TrialStatus::timed_out},
      {"failed", TrialStatus::failed},
      {"invalid", TrialStatus::invalid},
  });
}

/// What Testbed::evaluate returns.
struct TrialResult {
  TrialStatus status = TrialStatus::completed;
  /// Of a trial that has completed. The time is the median step's.
  Cost cost;
  /// Of any other.
  std::string error;

  bool completed() const { return status == TrialStatus::completed; }
  /// Steps a second, or -1.
  double score() const { return completed() ? 1 / cost.step_seconds : -1; }
};

/// A strategy that a search considers.
struct Trial {
  std::string name;
  Strategy strategy;
  std::optional<Cost> predicted;
  /// Unset unless it has been run.
  std::optional<TrialResult> result;
};

}  // namespace composer
