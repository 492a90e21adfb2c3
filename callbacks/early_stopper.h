#pragma once

#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/stopper.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API EarlyStopperHparams {
  MonitoredMetric metric;
  double min_delta = 0;
  Time patience = 1_ep;

  void describe(Schema& s);
};

class COMPOSER_API EarlyStopper : public Plugin<EarlyStopper, Callback, EarlyStopperHparams>,
                                  private detail::Stopper {
 public:
  static constexpr PluginInfo info{"early_stopper", "Ends training when a metric stops improving"};
  explicit EarlyStopper(const EarlyStopperHparams& settings)
      : Plugin(settings), Stopper(info.name) {}

  void on(Event event, State& state) override { follow(event, state); }
  bool capturable(const State& /*state*/) const override { return true; }
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  struct Reading {
    double value;
    double epoch;
    double batch;
  };

  const MonitoredMetric& metric() const override { return hparams().metric; }
  bool reads_every_batch() const override { return hparams().patience.unit == TimeUnit::batch; }
  void observe(double value, const Timestamp& now) override;
  std::optional<std::string> verdict() const override;

  void add(const Reading& reading);
  bool improves(const Reading& reading, const Reading& on, double margin) const;
  std::string state_key() const;

  /// Each reading that beat all before it. They give the best one for any `min_delta`.
  std::vector<Reading> records_;
  Reading best_{};
  Reading latest_{};
};

}  // namespace composer
