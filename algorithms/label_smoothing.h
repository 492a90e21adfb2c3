#pragma once

#include <string>

#include <composer/core/algorithm.h>
#include <composer/core/batch.h>

namespace composer {

/// Moves the share `smoothing` of each target evenly onto all classes (Szegedy et al., 2016).
COMPOSER_API ClassTargets smooth_labels(ClassTargets targets, double smoothing);

struct LabelSmoothingHparams {
  double smoothing = 0.1;
  std::string target_key = "1";

  void describe(Schema& s) {
    s.field("smoothing", smoothing, "The share spread over all classes").at_least(0).at_most(1);
    s.field("target_key", target_key, "The name or position of the batch's labels");
  }
};

class COMPOSER_API LabelSmoothing
    : public Plugin<LabelSmoothing, Algorithm, LabelSmoothingHparams> {
 public:
  static constexpr PluginInfo info{"label_smoothing", "Softens class targets in the loss"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  Batch::Value original_;
};

}  // namespace composer
