#pragma once

#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/tuner/tuner.h>

namespace composer::detail {

/// The lines of a table of trials, with no line break. `state` stands in for a missing result.
COMPOSER_API std::string trial_table_heading();
COMPOSER_API std::string trial_table_row(const Trial& trial, std::string_view state);

/// The count of trials, the time spent, and the winner's name and settings.
std::string summarize(const TuningResult& search, const Testbed& testbed, int segments,
                      double seconds);
/// A table of the trials, with their errors, and of the candidates that were only predicted.
std::string list_trials(const TuningResult& search);

/// Throws the reason why the search has no winner, with advice.
[[noreturn]] void throw_why_no_winner(const TuningResult& search, const Testbed& testbed);

}  // namespace composer::detail
