#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer {

/// What a Time counts. One `duration` is the whole run.
enum class TimeUnit : uint8_t { iteration, epoch, batch, sample, token, duration, second };

/// `iter`, `ep`, `ba`, `sp`, `tok`, `dur` or `sec`.
COMPOSER_API std::string_view suffix_of(TimeUnit unit);

/// A length of training, such as `10ep`, `3e4tok` or `0.1dur` (a tenth of the whole run).
struct COMPOSER_API Time {
  /// Whole, except in `dur`.
  double value = 0;
  TimeUnit unit = TimeUnit::batch;

  /// Reads a number and a unit, or `2d1h20m30s`. A number alone takes `bare_unit`, if any.
  /// Throws ConfigError for any other text.
  static Time parse(std::string_view text, std::optional<TimeUnit> bare_unit = std::nullopt);
  /// As `parse` reads it: `10ep`.
  std::string to_string() const;

  /// Multiplies, and drops the fraction unless the unit is `dur`.
  Time scaled(double factor) const;

  /// Converts no unit: `1ep` differs from any number of batches.
  bool operator==(const Time&) const = default;
};

/// Lets fmt print a Time.
inline std::string format_as(const Time& time) { return time.to_string(); }

/// How far a run has come. Counters count what is finished.
struct COMPOSER_API Timestamp {
  int64_t iteration = 0;
  int64_t epoch = 0;
  int64_t batch = 0;
  int64_t sample = 0;
  int64_t token = 0;
  int64_t batch_in_epoch = 0;
  int64_t sample_in_epoch = 0;
  int64_t token_in_epoch = 0;
  /// Wall time of all batches, of this epoch's and of the last one. Evaluation is left out.
  double total_seconds = 0;
  double epoch_seconds = 0;
  double batch_seconds = 0;

  /// The counter of a unit. `dur` has none, and throws: see Timeline.
  double in(TimeUnit unit) const;

  /// Counts one more batch, which had these samples and tokens and took this long.
  void finish_batch(int64_t samples, int64_t tokens, double seconds);
  /// Counts one more epoch, and sets the counters within the epoch to 0.
  void finish_epoch();
  /// The counters as they stood when this epoch began.
  Timestamp at_epoch_start() const;

  bool operator==(const Timestamp&) const = default;
};

/// `10_ep`, `0.1_dur` and the like.
inline namespace literals {

constexpr Time operator""_iter(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::iteration};
}
constexpr Time operator""_ep(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::epoch};
}
constexpr Time operator""_ba(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::batch};
}
constexpr Time operator""_sp(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::sample};
}
constexpr Time operator""_tok(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::token};
}
constexpr Time operator""_sec(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::second};
}
constexpr Time operator""_dur(unsigned long long n) {
  return {static_cast<double>(n), TimeUnit::duration};
}
constexpr Time operator""_dur(long double n) {
  return {static_cast<double>(n), TimeUnit::duration};
}

}  // namespace literals
}  // namespace composer
