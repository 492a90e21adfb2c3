#pragma once

#include <chrono>
#include <utility>

namespace composer::detail {

/// Measures wall time, in seconds, from its construction or its last lap.
class Stopwatch {
 public:
  double seconds() const { return Seconds(Clock::now() - start_).count(); }

  /// Returns the seconds so far, and starts again.
  double lap() {
    const auto now = Clock::now();
    return Seconds(now - std::exchange(start_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  Clock::time_point start_ = Clock::now();
};

}  // namespace composer::detail
