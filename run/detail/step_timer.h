#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include <composer/core/callback.h>
#include <composer/kernels/detail/device_instant.h>
#include <composer/run/benchmark.h>

namespace composer::detail {

/// Times every step of training or prediction, and its phases, from the events between them.
class StepTimer : public Callback {
 public:
  struct Step {
    StepSplit split;
    double ms = 0;
    int64_t samples = 0;
    /// Its passes were a CUDA graph.
    bool replayed = false;
  };

  std::string_view name() const override { return "step_timer"; }
  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

  /// From step `first` on, times that many groups of `size` steps with one mark each, since a GPU's
  /// marks would slow a tiny step. Such a step is given its group's mean time, and no split.
  void time_together(int64_t first, int64_t size, int64_t groups) {
    groups_ = {first, size, groups};
  }

  int64_t step_count() const { return std::ssize(untimed_); }
  /// Waits for the device.
  std::vector<Step> steps() const;

 private:
  struct Mark {
    DeviceInstant instant;
    /// The phase that ends here. Null at the start of a loop.
    double StepSplit::* phase = nullptr;
    /// How many have ended, here or before.
    int64_t steps = 0;
  };

  struct Groups {
    int64_t first = 0;
    int64_t size = 1;
    int64_t count = 0;
  };

  bool is_within_group(bool ends_step) const;

  Groups groups_;
  std::deque<Mark> marks_;
  std::vector<Step> untimed_;
  int64_t samples_before_ = 0;
  bool saw_forward_ = false;
};

}  // namespace composer::detail
