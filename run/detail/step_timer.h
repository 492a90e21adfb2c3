#pragma once

#include <cstdint>
#include <vector>

#include <composer/base/stopwatch.h>
#include <composer/core/callback.h>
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

  const std::vector<Step>& steps() const { return steps_; }

 private:
  Stopwatch watch_;
  Step current_;
  int64_t samples_before_ = 0;
  std::vector<Step> steps_;
};

}  // namespace composer::detail
