#include <composer/run/detail/step_timer.h>

#include <algorithm>
#include <span>
#include <utility>

#include <composer/core/state.h>

namespace composer::detail {
namespace {

/// The phase that ends at this event, or null if none does.
double StepSplit::* phase_ending_at(Event event, bool saw_forward) {
  switch (event) {
    case Event::before_dataloader:
    case Event::before_train_batch:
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
    case Event::after_train_batch:
      return saw_forward ? nullptr : &StepSplit::replay;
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
  // A replay fires no event of the passes.
  if (event == Event::before_train_batch) saw_forward_ = state.device.is_cpu();
  if (event == Event::before_forward) saw_forward_ = true;
  const bool ends_step = event == Event::batch_end || event == Event::predict_batch_end;
  if (ends_step) {
    const bool trains = event == Event::batch_end;
    const int64_t now = trains ? state.timestamp.sample : state.predict_timestamp.sample;
    untimed_.push_back({.samples = now - std::exchange(samples_before_, now),
                        .replayed = trains && !saw_forward_});
  }

  const auto phase = phase_ending_at(event, saw_forward_);
  if (phase == nullptr && !starts) return;
  if (is_within_group(ends_step) && !marks_.empty()) return;
  marks_.push_back({DeviceInstant(state.device), phase, step_count()});
}

bool StepTimer::is_within_group(bool ends_step) const {
  const int64_t done = step_count() - groups_.first;
  if (done < 0 || done >= groups_.size * groups_.count) return false;
  return !ends_step || done % groups_.size != 0;
}

std::vector<StepTimer::Step> StepTimer::steps() const {
  std::vector<Step> steps = untimed_;
  for (size_t i = 1; i < marks_.size(); ++i) {
    const auto& [instant, phase, ended] = marks_[i];
    const int64_t first = marks_[i - 1].steps;
    if (phase == nullptr || first == step_count()) continue;
    const double ms = instant.ms_since(marks_[i - 1].instant);
    const int64_t count = std::max<int64_t>(ended - first, 1);
    for (Step& step : std::span(steps).subspan(first, count)) step.ms += ms / count;
    if (count == 1) steps[first].split.*phase += ms;
  }
  return steps;
}

}  // namespace composer::detail
