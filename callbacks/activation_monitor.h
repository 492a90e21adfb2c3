#pragma once

#include <memory>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

namespace detail {
class SlotWatch;
}

struct COMPOSER_API ActivationMonitorHparams {
  Time interval = 25_ba;
  std::vector<std::string> ignore_module_types;
  bool only_log_wandb = true;

  void describe(Schema& s);
};

/// Sees the layers that sit in slots, during the first microbatch of a batch. Only that forward
/// pass goes without fusion.
class COMPOSER_API ActivationMonitor
    : public Plugin<ActivationMonitor, Callback, ActivationMonitorHparams> {
 public:
  static constexpr PluginInfo info{"activation_monitor",
                                   "Logs activations/* of each layer's input and output"};
  explicit ActivationMonitor(const ActivationMonitorHparams& settings = {});
  ~ActivationMonitor() override;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return !due_; }
  void close(State& state) override;

 private:
  void watch(State& state);

  std::unique_ptr<detail::SlotWatch> watch_;
  bool due_ = false;
};

}  // namespace composer
