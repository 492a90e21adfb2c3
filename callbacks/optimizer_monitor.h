#pragma once

#include <cstdint>

#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct OptimizerMonitorHparams {
  bool log_optimizer_metrics = true;
  int64_t batch_log_interval = 10;

  void describe(Schema& s) {
    s.field("log_optimizer_metrics", log_optimizer_metrics,
            "Also log the norms of each parameter, its update and its first moment");
    s.field("batch_log_interval", batch_log_interval, "Log after every this many batches")
        .at_least(1);
  }
};

/// An update is the change that a step really made, so it is known for any optimizer. Measuring it
/// takes a copy of the parameters during the logged steps.
class COMPOSER_API OptimizerMonitor
    : public Plugin<OptimizerMonitor, Callback, OptimizerMonitorHparams> {
 public:
  static constexpr PluginInfo info{"optimizer_monitor",
                                   "Logs l2_norm/* of gradients, parameters, updates and moments"};
  using Plugin::Plugin;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  void log_norms(State& state) const;

  NamedTensors before_update_;
};

}  // namespace composer
