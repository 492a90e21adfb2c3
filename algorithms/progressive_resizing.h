#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <composer/algorithms/image_box.h>
#include <composer/base/enum_names.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

/// How images shrink: scaled by nearest neighbours, or cut to a random box.
enum class ResizeMode : uint8_t { resize, crop };

constexpr auto enum_names(ResizeMode /*tag*/) {
  return std::to_array<EnumName<ResizeMode>>(
      {{"resize", ResizeMode::resize}, {"crop", ResizeMode::crop}});
}

struct COMPOSER_API ProgressiveResizingHparams {
  ResizeMode mode = ResizeMode::resize;
  double initial_scale = 0.5;
  double finetune_fraction = 0.2;
  double delay_fraction = 0.5;
  int size_increment = 4;
  bool resize_targets = false;
  std::string input_key = "0";
  std::string target_key = "1";

  void describe(Schema& s);
};

/// The schedule's scale when the part `elapsed` of training is done.
COMPOSER_API double progressive_scale(double elapsed, const ProgressiveResizingHparams& hparams);

/// The nearest scale that makes the width a positive multiple of `increment`, and at most 1. A
/// scale of 1 stays 1.
COMPOSER_API double snap_scale(double scale, int64_t width, int64_t increment);

/// Scales images or masks [N, ..., H, W] by nearest neighbours. Sizes round down.
COMPOSER_API at::Tensor resize_images(const at::Tensor& images, double scale);

/// A box of the size that `resize_images` would give, for a scale of at most 1.
COMPOSER_API ImageBox draw_crop(const at::Tensor& images, double scale, RandomStream& random);

class COMPOSER_API ProgressiveResizing
    : public Plugin<ProgressiveResizing, Algorithm, ProgressiveResizingHparams> {
 public:
  static constexpr PluginInfo info{"progressive_resizing",
                                   "Starts on small images, and grows them to full size"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// Before colout and cutout, which then have less to do.
  int priority() const override { return 30; }

 private:
  void shrink(State& state, const at::Tensor& images, double scale) const;
};

}  // namespace composer
