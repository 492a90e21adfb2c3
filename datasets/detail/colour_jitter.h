#pragma once

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/datasets/detail/image_reader.h>

namespace composer::detail {

/// torchvision's adjust_brightness, adjust_contrast, adjust_saturation and adjust_hue, in the order
/// of the members. The defaults change nothing.
struct COMPOSER_API ColourJitter {
  float brightness = 1;
  float early_contrast = 1;
  float saturation = 1;
  /// In turns.
  float hue = 0;
  float late_contrast = 1;

  /// With the strengths of Composer's ADE20k. Each change is made half of the time, and contrast
  /// either early or late.
  static ColourJitter draw(RandomStream& random);

  /// Changes part of a canvas whose values are in [0, 1].
  void apply(const Canvas& canvas, Interval rows, Interval columns) const;
};

}  // namespace composer::detail
