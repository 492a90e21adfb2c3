// How news of a failure travels, and how long each party waits for it.
#pragma once

#include <istream>
#include <optional>
#include <string>

#include <fmt/format.h>

#include <composer/distributed/detail/launcher.h>

namespace composer::detail {

/// For the ranks to answer the roll call that follows a failed collective.
inline constexpr double roll_call_seconds = 2;
/// For them to read the verdict, before rank 0 leaves with the store.
inline constexpr double linger_seconds = 1;
/// For a verdict. After this, the store itself must be out of reach.
inline constexpr double verdict_seconds = 5;
/// For a rank that has the verdict to unwind by itself, and to close its logs.
inline constexpr double unwind_seconds = 1.5;
/// From the end of a launcher's first rank until it kills the others.
inline constexpr double grace_seconds = 2;

static_assert(roll_call_seconds + linger_seconds < verdict_seconds,
              "a store that works must not be given up");
static_assert(linger_seconds < grace_seconds && unwind_seconds < grace_seconds,
              "a rank that is on its way out must not be killed");

/// One record, for the store or for the launcher. A zero byte ends it.
inline std::string record_of(const RankFailure& failure) {
  return fmt::format("{} {} {}", failure.rank, failure.status, failure.message) + '\0';
}

inline std::optional<RankFailure> read_failure(std::istream& records) {
  RankFailure failure;
  records >> failure.rank >> failure.status;
  if (!std::getline(records.ignore(), failure.message, '\0')) return std::nullopt;
  return failure;
}

}  // namespace composer::detail
