#include <composer/callbacks/speed_monitor.h>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/core/state.h>

namespace composer {

void SpeedMonitor::on(Event event, State& state) {
  if (event == Event::batch_start && window_.empty()) window_.push_back(state.timestamp);
  if (event == Event::eval_end) eval_seconds_ += state.eval_timestamp.total_seconds;
  if (event != Event::batch_end) return;

  window_.push_back(state.timestamp);
  if (std::ssize(window_) > hparams().window_size) {
    log_rates(state);
    window_.pop_front();
  }
  log_times(state);
}

void SpeedMonitor::log_rates(State& state) const {
  const Timestamp& first = window_.front();
  const Timestamp& last = window_.back();
  const auto log_rate = [&](std::string_view things, int64_t count) {
    const double rate = count / (last.total_seconds - first.total_seconds);
    state.log(fmt::format("throughput/{}_per_sec", things), rate);
    state.log(fmt::format("throughput/device/{}_per_sec", things),
              rate / state.process_group->size());
  };
  log_rate("batches", last.batch - first.batch);
  log_rate("samples", last.sample - first.sample);
  if (last.token > 0) log_rate("tokens", last.token - first.token);
}

void SpeedMonitor::log_times(State& state) const {
  constexpr std::array<double, 4> seconds_in_unit{1, 60, 3600, 86'400};
  const double unit = seconds_in_unit.at(static_cast<size_t>(hparams().time_unit));
  state.log("time/train", state.timestamp.total_seconds / unit);
  state.log("time/val", eval_seconds_ / unit);
  state.log("time/total", (state.timestamp.total_seconds + eval_seconds_) / unit);
}

NamedTensors SpeedMonitor::save_state() const {
  return {{"eval_seconds", at::scalar_tensor(eval_seconds_, at::kDouble)}};
}

void SpeedMonitor::restore_state(const NamedTensors& saved) {
  eval_seconds_ = saved_tensor(saved, "eval_seconds").item<double>();
  window_.clear();
}

}  // namespace composer
