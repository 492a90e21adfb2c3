#pragma once

#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/stopper.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct ThresholdStopperHparams {
  MonitoredMetric metric;
  std::optional<double> threshold;
  bool stop_on_batch = false;

  void describe(Schema& s) {
    s.mixin(metric);
    s.field("threshold", threshold, "Stop when the metric is better than this").required();
    s.field("stop_on_batch", stop_on_batch,
            "Read a metric of the training data after each batch, and not only each epoch");
  }
};

class COMPOSER_API ThresholdStopper
    : public Plugin<ThresholdStopper, Callback, ThresholdStopperHparams>,
      private detail::Stopper {
 public:
  static constexpr PluginInfo info{"threshold_stopper",
                                   "Ends training when a metric is good enough"};
  explicit ThresholdStopper(const ThresholdStopperHparams& settings)
      : Plugin(settings), Stopper(info.name) {}

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  const MonitoredMetric& metric() const override { return hparams().metric; }
  bool reads_every_batch() const override { return hparams().stop_on_batch; }
  void observe(double value, const Timestamp& /*now*/) override { latest_ = value; }
  std::optional<std::string> verdict() const override;

  std::optional<double> latest_;
};

}  // namespace composer
