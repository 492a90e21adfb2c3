#include <composer/run/detail/step_timer.h>

#include <utility>

#include <torch/cuda.h>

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
  if (event == Event::fit_start || event == Event::predict_start) {
    watch_.lap();
    samples_before_ = 0;
  }
  const auto phase = phase_ending_at(event);
  if (phase == nullptr) return;
  if (state.device.is_cuda()) torch::cuda::synchronize();
  const double ms = watch_.lap() * 1000;
  current_.split.*phase += ms;
  current_.ms += ms;

  if (event != Event::batch_end && event != Event::predict_batch_end) return;
  const Timestamp& now = event == Event::batch_end ? state.timestamp : state.predict_timestamp;
  current_.samples = now.sample - std::exchange(samples_before_, now.sample);
  steps_.push_back(std::exchange(current_, {}));
}

}  // namespace composer::detail
