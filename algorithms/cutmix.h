#pragma once

#include <optional>
#include <string>

#include <composer/algorithms/image_box.h>
#include <composer/algorithms/mixing.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

struct CutMixHparams {
  double alpha = 1.0;
  bool interpolate_loss = false;
  bool uniform_sampling = false;
  std::string input_key = "0";
  std::string target_key = "1";

  void describe(Schema& s) {
    s.field("alpha", alpha, "The area left unpasted is drawn from Beta(alpha, alpha)").at_least(0);
    s.field("interpolate_loss", interpolate_loss, "Mix the losses, not the targets");
    s.field("uniform_sampling", uniform_sampling, "Cover the edges as often as the middle");
    s.field("input_key", input_key, "The name or position of the batch's images");
    s.field("target_key", target_key, "The name or position of the batch's targets");
    s.check(input_key != target_key, "target_key", "is the same as input_key; name another field");
  }
};

/// The random choices for one batch: each image's partner, and the box that it takes from there.
struct CutMixDraw {
  /// For `mix_labels`. Its share is the box's part of the area.
  Pairing pairing;
  ImageBox box;
};

/// For images [N, ..., H, W], of which only the shape is read.
COMPOSER_API CutMixDraw draw_cutmix(const at::Tensor& images, const CutMixHparams& hparams,
                                    RandomStream& random);

/// Fills the box of each image or mask [N, ..., H, W] from its partner's (Yun et al., 2019).
COMPOSER_API at::Tensor cutmix(const at::Tensor& images, const CutMixDraw& draw);

class COMPOSER_API CutMix : public Plugin<CutMix, Algorithm, CutMixHparams> {
 public:
  static constexpr PluginInfo info{"cutmix", "Pastes a box from another image, and mixes targets"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  /// The partners' loss must see all that other algorithms do to the targets.
  int priority() const override { return hparams().interpolate_loss ? -10 : 0; }
  std::optional<std::string> conflict_with(const Algorithm& other) const override;

 private:
  void mix(State& state);

  /// Of the present batch.
  double share_ = 0;
};

}  // namespace composer
