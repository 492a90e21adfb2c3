#pragma once

#include <vector>

#include <composer/algorithms/image_ops.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

struct AugMixHparams {
  int severity = 3;
  int depth = -1;
  int width = 3;
  double alpha = 1.0;
  AugmentationSet augmentation_set = AugmentationSet::all;

  void describe(Schema& s) {
    s.field("severity", severity, "The most strength of an operation").at_least(0).at_most(10);
    s.field("depth", depth, "Operations in a chain; below 1, from one to three").at_most(100);
    s.field("width", width, "Chains to blend").at_least(1).at_most(100);
    s.field("alpha", alpha, "The larger, the more even the blend").above(0);
    s.field("augmentation_set", augmentation_set, "The operations to draw from");
  }
};

/// The random choices for one image: chains of operations, and how their results are blended.
struct AugMixDraw {
  struct Chain {
    std::vector<ImageOp> ops;
    double weight = 0;
  };

  /// Their weights sum to 1.
  std::vector<Chain> chains;
  /// How much of the result is theirs. The rest is the image itself.
  double share = 0;
};

/// Throws ConfigError unless `width` and `alpha` are positive.
COMPOSER_API AugMixDraw draw_augmix(const AugMixHparams& hparams, RandomStream& random);

/// AugMix (Hendrycks et al., 2020) of an image: uint8 [1 or 3, H, W], on the CPU.
COMPOSER_API at::Tensor augmix(const at::Tensor& image, const AugMixDraw& draw);

class COMPOSER_API AugMix : public Plugin<AugMix, Algorithm, AugMixHparams> {
 public:
  static constexpr PluginInfo info{"augmix", "Blends each image with augmented copies of itself"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  SampleTransform sample_transform(const DataShape& data) const override;
  /// Its check for masks comes before any algorithm resizes the images.
  int priority() const override { return 50; }
};

}  // namespace composer
