#pragma once

#include <span>
#include <string>
#include <vector>

#include <composer/algorithms/image_box.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

struct CutOutHparams {
  int num_holes = 1;
  double length = 0.5;
  bool uniform_sampling = false;
  std::string input_key = "0";

  void describe(Schema& s) {
    s.field("num_holes", num_holes, "Squares to blank").at_least(0).at_most(10'000);
    s.field("length", length, "A square's side, as a fraction of the image's shorter side")
        .at_least(0)
        .at_most(1);
    s.field("uniform_sampling", uniform_sampling, "Cover the edges as often as the middle");
    s.field("input_key", input_key, "The name or position of the batch's images");
  }
};

/// The holes for images [..., H, W], of which only the shape is read.
COMPOSER_API std::vector<ImageBox> draw_cutout(const at::Tensor& images,
                                               const CutOutHparams& hparams, RandomStream& random);

/// Images [..., H, W] with zeros in the holes (DeVries and Taylor, 2017).
COMPOSER_API at::Tensor cutout(const at::Tensor& images, std::span<const ImageBox> holes);

class COMPOSER_API CutOut : public Plugin<CutOut, Algorithm, CutOutHparams> {
 public:
  static constexpr PluginInfo info{"cutout", "Blanks random squares of the images"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// After progressive_resizing and colout, so that the holes stay square.
  int priority() const override { return 10; }
};

}  // namespace composer
