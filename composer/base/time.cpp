#include <composer/base/time.h>

#include <array>
#include <cmath>
#include <utility>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer {
namespace {

// In the order of TimeUnit.
constexpr auto suffixes =
    std::to_array<std::string_view>({"iter", "ep", "ba", "sp", "tok", "dur", "sec"});

// Doubles count exactly up to here.
constexpr double largest_count = 0x1p53;

/// The seconds in `2d1h20m30s`, or in any part of it.
std::optional<double> parse_clock(std::string_view text) {
  if (text.empty()) return std::nullopt;
  double total = 0;
  for (const auto& [letter, seconds] : {std::pair{'d', 86'400}, {'h', 3600}, {'m', 60}, {'s', 1}}) {
    const auto end = text.find(letter);
    if (end == std::string_view::npos) continue;
    const auto count = detail::parse_number(text.substr(0, end));
    if (!count || *count < 0) return std::nullopt;
    total += *count * seconds;
    text.remove_prefix(end + 1);
  }
  return text.empty() ? std::optional(total) : std::nullopt;
}

std::optional<Time> read_time(std::string_view text, std::optional<TimeUnit> bare_unit) {
  for (size_t i = 0; i < suffixes.size(); ++i) {
    if (!text.ends_with(suffixes[i])) continue;
    text.remove_suffix(suffixes[i].size());
    const auto value = detail::parse_number(detail::trim(text));
    return value ? std::optional(Time{*value, static_cast<TimeUnit>(i)}) : std::nullopt;
  }
  if (const auto seconds = parse_clock(text)) return Time{*seconds, TimeUnit::second};
  if (const auto value = detail::parse_number(text); value && bare_unit) {
    return Time{*value, *bare_unit};
  }
  return std::nullopt;
}

}  // namespace

std::string_view suffix_of(TimeUnit unit) { return suffixes.at(static_cast<size_t>(unit)); }

Time Time::parse(std::string_view text, std::optional<TimeUnit> bare_unit) {
  const auto time = read_time(detail::to_lower(detail::trim(text)), bare_unit);
  if (!time && bare_unit == TimeUnit::second) {
    throw ConfigError("'{}' is not a time; write it like 12h, 90m or 1h30m (d, h, m and s)", text);
  }
  if (!time) {
    throw ConfigError(
        "'{}' is not a time; write a number and a unit, like 10ep "
        "(ep, ba, sp, tok, dur, iter or sec)",
        text);
  }
  if (std::abs(time->value) > largest_count) {
    throw ConfigError("'{}' is too long; the most is 9e15{}", text, suffix_of(time->unit));
  }
  if (time->unit != TimeUnit::duration && time->value != std::trunc(time->value)) {
    throw ConfigError("'{}' is not a whole number of {}; round it, or use a finer unit such as ba",
                      text, suffix_of(time->unit));
  }
  return *time;
}

std::string Time::to_string() const { return fmt::format("{}{}", value, suffix_of(unit)); }

Time Time::scaled(double factor) const {
  if (unit == TimeUnit::duration) return {value * factor, unit};
  // Without the allowance, 100 x 0.57 would round down to 56.
  const double product = value * factor;
  const double nearest = std::round(product);
  return {std::abs(product - nearest) <= 1e-15 * std::abs(product) ? nearest : std::trunc(product),
          unit};
}

double Timestamp::in(TimeUnit unit) const {
  switch (unit) {
    case TimeUnit::iteration:
      return static_cast<double>(iteration);
    case TimeUnit::epoch:
      return static_cast<double>(epoch);
    case TimeUnit::batch:
      return static_cast<double>(batch);
    case TimeUnit::sample:
      return static_cast<double>(sample);
    case TimeUnit::token:
      return static_cast<double>(token);
    case TimeUnit::second:
      return total_seconds;
    case TimeUnit::duration:
      break;
  }
  throw Error("a timestamp has no counter in dur; ask the run's Timeline for the elapsed fraction");
}

void Timestamp::finish_batch(int64_t samples, int64_t tokens, double seconds) {
  ++batch;
  ++batch_in_epoch;
  sample += samples;
  sample_in_epoch += samples;
  token += tokens;
  token_in_epoch += tokens;
  total_seconds += seconds;
  epoch_seconds += seconds;
  batch_seconds = seconds;
}

void Timestamp::finish_epoch() {
  ++epoch;
  batch_in_epoch = sample_in_epoch = token_in_epoch = 0;
  epoch_seconds = 0;
}

Timestamp Timestamp::at_epoch_start() const {
  return {.iteration = iteration,
          .epoch = epoch,
          .batch = batch - batch_in_epoch,
          .sample = sample - sample_in_epoch,
          .token = token - token_in_epoch,
          .total_seconds = total_seconds - epoch_seconds};
}

}  // namespace composer
