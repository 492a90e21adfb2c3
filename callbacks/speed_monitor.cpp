#include <composer/callbacks/speed_monitor.h>

#include <utility>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/callbacks/detail/work_meter.h>
#include <composer/core/state.h>

namespace composer {

SpeedMonitor::SpeedMonitor(const SpeedMonitorHparams& settings)
    : Plugin(settings), work_(std::make_unique<detail::WorkMeter>()) {}

SpeedMonitor::~SpeedMonitor() = default;

void SpeedMonitor::on(Event event, State& state) {
  if (hparams().count_flops) work_->on(event, state);
  if (event == Event::batch_start && window_.empty()) {
    window_.push_back({state.timestamp, work_->flops()});
  }
  if (event == Event::eval_end) eval_seconds_ += state.eval_timestamp.total_seconds;
  if (event != Event::batch_end) return;

  window_.push_back({state.timestamp, work_->flops()});
  if (std::ssize(window_) > hparams().window_size) {
    log_rates(state);
    window_.pop_front();
  }
  log_times(state);
}

bool SpeedMonitor::capturable(const State& state) const {
  return !hparams().count_flops || work_->known_flops(state).has_value();
}

void SpeedMonitor::close(State& /*state*/) {
  // A failed step may have left a count running.
  work_ = std::make_unique<detail::WorkMeter>();
  window_.clear();
}

void SpeedMonitor::log_rates(State& state) {
  const auto& [first, first_flops] = window_.front();
  const auto& [last, last_flops] = window_.back();
  const double seconds = last.total_seconds - first.total_seconds;
  const int devices = state.process_group->size();
  const auto log_rate = [&](std::string_view things, double count) {
    state.log(fmt::format("throughput/{}_per_sec", things), count / seconds);
    state.log(fmt::format("throughput/device/{}_per_sec", things), count / seconds / devices);
  };
  log_rate("batches", last.batch - first.batch);
  log_rate("samples", last.sample - first.sample);
  if (last.token > 0) log_rate("tokens", last.token - first.token);
  if (const double flops = last_flops - first_flops; flops > 0) {
    log_rate("flops", flops);
    log_utilisation(state, flops / seconds / devices);
  }
}

void SpeedMonitor::log_utilisation(State& state, double flops_per_second) {
  if (const auto peak = hparams().gpu_flops_available) {
    state.log("throughput/device/mfu", flops_per_second / *peak);
  } else if (!std::exchange(asked_for_peak_, true)) {
    state.notice(
        "speed_monitor does not know the device's peak rate; set gpu_flops_available to log "
        "throughput/device/mfu");
  }
}

void SpeedMonitor::log_times(State& state) const {
  const double unit = detail::seconds_in(hparams().time_unit);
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
