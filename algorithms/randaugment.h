#pragma once

#include <composer/algorithms/image_ops.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

struct RandAugmentHparams {
  int severity = 9;
  int depth = 2;
  AugmentationSet augmentation_set = AugmentationSet::all;

  void describe(Schema& s) {
    s.field("severity", severity, "The most strength of an operation").at_least(0).at_most(10);
    s.field("depth", depth, "Operations on each image").at_least(0).at_most(100);
    s.field("augmentation_set", augmentation_set, "The operations to draw from");
  }
};

/// RandAugment (Cubuk et al., 2020) of an image: uint8 [1 or 3, H, W], on the CPU. It is
/// `draw_image_ops`, then `apply_image_ops`.
COMPOSER_API at::Tensor randaugment(const at::Tensor& image, const RandAugmentHparams& hparams,
                                    RandomStream& random);

class COMPOSER_API RandAugment : public Plugin<RandAugment, Algorithm, RandAugmentHparams> {
 public:
  static constexpr PluginInfo info{"randaugment", "Puts each image through random operations"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  SampleTransform sample_transform(const DataShape& data) const override;
  /// Its check for masks comes before any algorithm resizes the images.
  int priority() const override { return 50; }
};

}  // namespace composer
