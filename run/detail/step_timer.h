#pragma once

#include <cstdint>
#include <deque>
#include <optional>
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
  };

  std::string_view name() const override { return "step_timer"; }
  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

  int64_t step_count() const { return step_count_; }
  /// Waits for the device.
  std::vector<Step> steps() const;

 private:
  struct Mark {
    DeviceInstant instant;
    /// The phase that ends here. Null at the start of a loop.
    double StepSplit::* phase = nullptr;
    /// Of the step that ends here, if one does.
    std::optional<int64_t> samples;
  };

  std::deque<Mark> marks_;
  int64_t samples_before_ = 0;
  int64_t step_count_ = 0;
};

}  // namespace composer::detail
