#include <composer/run/detail/step_timer.h>

#include <utility>

#include <composer/core/state.h>

namespace composer::detail {
namespace {

/// The phase that ends at this event, or null if none does.
double StepSplit::* phase_ending_at(Event event) {
  switch (event) {
    case Event::before_dataloader:
    case Event::before_forward:
    case Event::predict_batch_end:
      return &StepSplit::other;
    case Event::after_dataloader:
    case Event::predict_batch_start:
      return &StepSplit::loading;
    case Event::before_backward:
    case Event::predict_after_forward:
      return &StepSplit::forward;
    case Event::after_backward:
      return &StepSplit::backward;
    case Event::batch_end:
      return &StepSplit::optimizer;
    default:
      return nullptr;
  }
}

}  // namespace

void StepTimer::on(Event event, State& state) {
  const bool starts = event == Event::fit_start || event == Event::predict_start;
  if (starts) samples_before_ = 0;
  const auto phase = phase_ending_at(event);
  if (phase == nullptr && !starts) return;
  marks_.push_back({DeviceInstant(state.device), phase});

  if (event != Event::batch_end && event != Event::predict_batch_end) return;
  const Timestamp& now = event == Event::batch_end ? state.timestamp : state.predict_timestamp;
  marks_.back().samples = now.sample - std::exchange(samples_before_, now.sample);
  ++step_count_;
}

std::vector<StepTimer::Step> StepTimer::steps() const {
  std::vector<Step> steps;
  Step step;
  for (size_t i = 1; i < marks_.size(); ++i) {
    const auto& [instant, phase, samples] = marks_[i];
    if (phase == nullptr) continue;
    const double ms = instant.ms_since(marks_[i - 1].instant);
    step.split.*phase += ms;
    step.ms += ms;
    if (!samples) continue;
    step.samples = *samples;
    steps.push_back(std::exchange(step, {}));
  }
  return steps;
}

}  // namespace composer::detail
