#pragma once

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API NormMonitorHparams {
  Time interval = 500_ba;

  void describe(Schema& s);
};

class COMPOSER_API NormMonitor : public Plugin<NormMonitor, Callback, NormMonitorHparams> {
 public:
  static constexpr PluginInfo info{
      "norm_monitor", "Logs the root mean square of each parameter and buffer, as Vars/<name>"};
  using Plugin::Plugin;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  bool due_ = false;
};

}  // namespace composer
