#pragma once

#include <composer/base/error.h>
#include <composer/base/export.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// A run has met NaN or infinity.
class COMPOSER_API NonFiniteError : public Error {
 public:
  using Error::Error;
};

/// Checks the loss with the gradients, and then the updated weights, each with one wait for the
/// device. Only when one is bad does it search for the origin, by running the forward pass again.
class COMPOSER_API NaNMonitor : public Plugin<NaNMonitor, Callback, NoHparams> {
 public:
  static constexpr PluginInfo info{
      "nan_monitor", "Fails the run at the first NaN or infinity, and names the tensor"};
  using Plugin::Plugin;

  /// Throws NonFiniteError. A bad loss or gradient has not reached the weights by then.
  void on(Event event, State& state) override;

 private:
  /// Those that were finite at the start, as an attention mask is not.
  NamedTensors buffers_;
};

}  // namespace composer
