// What several algorithms ask and say about their run.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <composer/core/algorithm.h>
#include <composer/core/state.h>

namespace composer::detail {

/// The `conflict_with` of an algorithm that makes sense only once in a run.
inline std::optional<std::string> conflict_of_twins(const Algorithm& one, const Algorithm& other) {
  if (one.name() != other.name()) return std::nullopt;
  return "a run can have only one; list it once";
}

inline void note_no_effect(const State& state, std::string_view algorithm,
                           std::string_view reason) {
  state.notice(fmt::format("{} has no effect: {}", algorithm, reason));
}

/// For an algorithm that works on all parameters, at the start of training.
void note_tables_left_out(const State& state, std::string_view algorithm);

inline bool has_reached(const State& state, Time time) {
  if (time.unit == TimeUnit::duration) return state.elapsed_fraction() >= time.value;
  const Time resolved = state.timeline.resolve(time);
  return state.timestamp.in(resolved.unit) >= resolved.value;
}

/// For an interval in ba or ep.
inline bool counts_batches_or_epochs(Time interval) {
  return interval.unit == TimeUnit::batch || interval.unit == TimeUnit::epoch;
}
inline Event end_of(Time interval) {
  return interval.unit == TimeUnit::epoch ? Event::epoch_end : Event::batch_end;
}

}  // namespace composer::detail
