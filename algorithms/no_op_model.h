#pragma once

#include <composer/core/algorithm.h>

namespace composer {

/// Replaces the model with one weight that multiplies the target, under a squared loss.
class COMPOSER_API NoOpModel : public Plugin<NoOpModel, Algorithm, NoHparams> {
 public:
  static constexpr PluginInfo info{"no_op_model",
                                   "Replaces the model with a trivial one, to time the rest"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// First, so that nothing is spent on the model that goes.
  int priority() const override { return 100; }
};

}  // namespace composer
