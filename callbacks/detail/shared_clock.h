#pragma once

#include <composer/base/detail/stopwatch.h>
#include <composer/core/state.h>

namespace composer::detail {

/// Measures an interval of wall-clock time, and gives all ranks the same answer. They compare their
/// clocks only after an evaluation, or once a hundredth of the interval has gone into training.
class SharedClock {
 public:
  void restart(const State& state) {
    since_start_.lap();
    compared_at_ = state.timestamp.total_seconds;
  }
  /// For time that the timestamp does not count.
  void note_pause() { paused_ = true; }

  /// A collective.
  bool has_passed(double seconds, const State& state) {
    ProcessGroup& group = *state.process_group;
    const double now = state.timestamp.total_seconds;
    if (group.size() > 1 && !paused_ && now - compared_at_ < seconds / 100) return false;
    paused_ = false;
    compared_at_ = now;
    return group.any(since_start_.seconds() >= seconds);
  }

 private:
  Stopwatch since_start_;
  double compared_at_ = 0;
  bool paused_ = false;
};

}  // namespace composer::detail
