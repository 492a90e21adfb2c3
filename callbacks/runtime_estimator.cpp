#include <composer/callbacks/runtime_estimator.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <composer/core/state.h>

namespace composer {

void RuntimeEstimator::on(Event event, State& state) {
  if (event == Event::batch_start && !start_ && batches_seen_++ == hparams().skip_batches) {
    start_ = latest_ = {state.elapsed_fraction(), state.timestamp.total_seconds};
  }
  if (event == Event::batch_end && start_) log_estimate(state);

  if (event == Event::eval_standalone_start || event == Event::eval_before_all) {
    standalone_ = event == Event::eval_standalone_start;
  }
  if (event == Event::eval_end && !standalone_) {
    Evaluations& past = evaluations_[state.dataloader_label];
    past = {past.count + 1, past.seconds + state.eval_timestamp.total_seconds,
            static_cast<double>(state.timestamp.batch)};
  }
}

void RuntimeEstimator::log_estimate(State& state) {
  const Progress now{state.elapsed_fraction(), state.timestamp.total_seconds};
  if (now.fraction > latest_.fraction) latest_ = now;
  if (latest_.fraction <= start_->fraction) return;

  const double pace = (latest_.seconds - start_->seconds) / (latest_.fraction - start_->fraction);
  double seconds = std::max((pace * (1 - now.fraction)) - (now.seconds - latest_.seconds), 0.0);
  const double last_batch = std::round(state.timestamp.batch / now.fraction);
  for (const auto& [label, past] : evaluations_) {
    if (past.batch == 0) continue;
    // Rounded up, because a run ends with an evaluation.
    const double to_come = std::ceil((last_batch - past.batch) * past.count / past.batch);
    seconds += to_come * past.seconds / past.count;
  }
  state.log("time/remaining_estimate", seconds / detail::seconds_in(hparams().time_unit));
}

NamedTensors RuntimeEstimator::save_state() const {
  NamedTensors saved;
  for (const auto& [label, past] : evaluations_) {
    saved[label + "/count"] = at::scalar_tensor(past.count, at::kDouble);
    saved[label + "/seconds"] = at::scalar_tensor(past.seconds, at::kDouble);
    saved[label + "/batch"] = at::scalar_tensor(past.batch, at::kDouble);
  }
  return saved;
}

void RuntimeEstimator::restore_state(const NamedTensors& saved) {
  evaluations_.clear();
  for (const auto& item : saved) {
    const std::string label = item.first.substr(0, item.first.rfind('/'));
    const auto read = [&](const char* part) {
      return saved_tensor(saved, label + part).item<double>();
    };
    evaluations_[label] = {read("/count"), read("/seconds"), read("/batch")};
  }
  // The machine may be another one.
  batches_seen_ = 0;
  start_.reset();
}

}  // namespace composer
