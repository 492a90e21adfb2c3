#pragma once

#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct GradMonitorHparams {
  bool log_layer_grad_norms = false;

  void describe(Schema& s) {
    s.field("log_layer_grad_norms", log_layer_grad_norms,
            "Also log layer_grad_l2_norm/<parameter>");
  }
};

/// The gradients are those that the optimizer receives: unscaled, and clipped if the run clips.
class COMPOSER_API GradMonitor : public Plugin<GradMonitor, Callback, GradMonitorHparams> {
 public:
  static constexpr PluginInfo info{"grad_monitor",
                                   "Logs the norm of each batch's gradient, as grad_l2_norm/step"};
  using Plugin::Plugin;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
