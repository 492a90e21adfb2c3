#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/comparison.h>
#include <composer/core/callback.h>
#include <composer/hparams/schema.h>

namespace composer {

/// Which metric to follow.
struct COMPOSER_API MonitoredMetric {
  std::string monitor;
  std::string dataloader_label;
  std::optional<Comparison> comp;

  void describe(Schema& s);

  /// `comp`, or else what the metric's name suggests.
  Comparison comparison() const { return detail::comparison_for(monitor, comp); }
  /// `metrics/<label>/<name>`, as it is logged.
  std::string key() const;
};

namespace detail {

/// The part of a callback that ends training because of a metric. It decides from saved readings
/// and the present settings, so a stopped run stays stopped when resumed, unless they are relaxed.
class COMPOSER_API Stopper {
 public:
  virtual ~Stopper() = default;

 protected:
  explicit Stopper(std::string_view name) : name_(name) {}

  /// Throws ConfigError at `after_load` for an unknown label or metric.
  void follow(Event event, State& state);

 private:
  virtual const MonitoredMetric& metric() const = 0;
  /// Whether a metric of the training data is read after each batch, and not only each epoch.
  virtual bool reads_every_batch() const = 0;
  virtual void observe(double value, const Timestamp& now) = 0;
  /// Why training should end, if it should.
  virtual std::optional<std::string> verdict() const = 0;

  void check_names(const State& state) const;
  void read_training_metric(Event event, State& state);
  void decide(State& state) const;

  std::string_view name_;
  bool standalone_ = false;
};

}  // namespace detail
}  // namespace composer
