#pragma once

#include <cstdint>
#include <optional>

#include <composer/base/export.h>
#include <composer/base/time.h>

namespace composer {

/// The lengths of a run, which relate one time unit to another. A conversion is exact or it is a
/// ConfigError.
struct COMPOSER_API Timeline {
  /// Already multiplied by `schedule_ratio`. In iter, ep, ba, sp or tok.
  Time max_duration;
  /// Unknown for a stream.
  std::optional<int64_t> batches_per_epoch;
  /// In ep, ba, sp or tok.
  std::optional<Time> iteration_length;
  /// The run's `scale_schedule_ratio`.
  double schedule_ratio = 1;
  /// False once the batches prove to have none, which makes every time in tok an error.
  bool counts_tokens = true;

  /// The same length in a unit that advances every batch: ba, sp, tok or sec. Epochs stay epochs
  /// only when their length is unknown. A fraction of the run is rounded down.
  Time resolve(Time time) const;

  /// `resolve` for the times of a schedule, which stretch with `schedule_ratio`.
  Time resolve_scaled(Time time) const;

  /// The part of the run that is done, from 0 to 1.
  double elapsed_fraction(const Timestamp& now) const;

  /// Whether a multiple of `interval` lies after `before` and no later than `now`. An interval of
  /// zero or less never comes.
  bool interval_passed(Time interval, const Timestamp& before, const Timestamp& now) const;
};

}  // namespace composer
