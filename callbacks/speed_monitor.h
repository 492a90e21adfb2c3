#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include <composer/base/enum_names.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

enum class ClockUnit : uint8_t { seconds, minutes, hours, days };

constexpr auto enum_names(ClockUnit /*tag*/) {
  return std::to_array<EnumName<ClockUnit>>({{"seconds", ClockUnit::seconds},
                                             {"minutes", ClockUnit::minutes},
                                             {"hours", ClockUnit::hours},
                                             {"days", ClockUnit::days}});
}

struct SpeedMonitorHparams {
  int window_size = 100;
  ClockUnit time_unit = ClockUnit::hours;

  void describe(Schema& s) {
    s.field("window_size", window_size, "Rates cover this many batches, and start after them")
        .at_least(1);
    s.field("time_unit", time_unit, "The unit of time/train, time/val and time/total");
  }
};

class COMPOSER_API SpeedMonitor : public Plugin<SpeedMonitor, Callback, SpeedMonitorHparams> {
 public:
  static constexpr PluginInfo info{"speed_monitor", "Logs throughput/* and the time spent"};
  using Plugin::Plugin;

  void on(Event event, State& state) override;
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  void log_rates(State& state) const;
  void log_times(State& state) const;

  std::deque<Timestamp> window_;
  double eval_seconds_ = 0;
};

}  // namespace composer
