#pragma once

#include <deque>
#include <memory>
#include <optional>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/clock_unit.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

namespace detail {
class WorkMeter;
}

struct SpeedMonitorHparams {
  int window_size = 100;
  std::optional<double> gpu_flops_available;
  ClockUnit time_unit = ClockUnit::hours;
  bool count_flops = true;

  void describe(Schema& s) {
    s.field("window_size", window_size, "Rates cover this many batches, and start after them")
        .at_least(1);
    s.field("gpu_flops_available", gpu_flops_available,
            "The peak FLOPs a second of one device, GPU or CPU, for throughput/device/mfu")
        .above(0);
    s.field("time_unit", time_unit, "The unit of time/train, time/val and time/total");
    s.field("count_flops", count_flops, "Log throughput/flops_per_sec, and with a peak rate mfu");
    s.check(count_flops || !gpu_flops_available, "gpu_flops_available",
            "needs count_flops; set that, or remove this");
  }
};

class COMPOSER_API SpeedMonitor : public Plugin<SpeedMonitor, Callback, SpeedMonitorHparams> {
 public:
  static constexpr PluginInfo info{"speed_monitor", "Logs throughput/* and the time spent"};
  explicit SpeedMonitor(const SpeedMonitorHparams& settings = {});
  ~SpeedMonitor() override;

  void on(Event event, State& state) override;
  bool capturable(const State& state) const override;
  void close(State& state) override;
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  struct Reading {
    Timestamp time;
    double flops;
  };

  void log_rates(State& state);
  void log_utilisation(State& state, double flops_per_second);
  void log_times(State& state) const;

  std::unique_ptr<detail::WorkMeter> work_;
  std::deque<Reading> window_;
  double eval_seconds_ = 0;
  bool asked_for_peak_ = false;
};

}  // namespace composer
