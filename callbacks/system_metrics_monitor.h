#pragma once

#include <memory>
#include <optional>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

namespace detail {
class SystemProbe;
}

struct SystemMetricsMonitorHparams {
  double interval_seconds = 1;
  bool log_all_data = false;

  void describe(Schema& s) {
    s.field("interval_seconds", interval_seconds,
            "Log at the first batch that starts this long after the last reading")
        .at_least(0);
    s.field("log_all_data", log_all_data, "Log every rank's GPU")
        .no_effect("a GPU's sensors are not read");
  }
};

class COMPOSER_API SystemMetricsMonitor
    : public Plugin<SystemMetricsMonitor, Callback, SystemMetricsMonitorHparams> {
 public:
  static constexpr PluginInfo info{"system_metrics_monitor",
                                   "Logs the machine's use of CPUs, memory, disk and network"};
  explicit SystemMetricsMonitor(const SystemMetricsMonitorHparams& settings = {});
  ~SystemMetricsMonitor() override;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  std::unique_ptr<detail::SystemProbe> probe_;
  std::optional<detail::Stopwatch> since_reading_;
};

}  // namespace composer
