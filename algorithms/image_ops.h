// The operations that randaugment and augmix chain. Each gives the bytes that Pillow gives.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/base/random.h>

namespace composer {

/// One step of an augmentation, with its strength.
struct ImageOp {
  /// With the meaning of `amount`. Geometric operations fill with black.
  enum class Kind : uint8_t {
    autocontrast,
    equalize,
    posterize,    ///< The bits to keep.
    rotate,       ///< Degrees anticlockwise.
    solarize,     ///< The least value to invert.
    shear_x,      ///< The slope.
    shear_y,      ///< The slope.
    translate_x,  ///< Leftwards, as a fraction of the width, truncated to whole pixels.
    translate_y,  ///< Upwards, likewise.
    color,        ///< This and the rest: a factor, of which 1 changes nothing.
    contrast,
    brightness,
    sharpness,
  };

  Kind kind = Kind::autocontrast;
  double amount = 0;
};

/// The operations to draw from.
enum class AugmentationSet : uint8_t {
  all,
  /// Without color, contrast, brightness and sharpness, which the CIFAR-10-C and ImageNet-C test
  /// sets use.
  safe,
  /// All, with those four at the strengths of the first implementations.
  original,
};

constexpr auto enum_names(AugmentationSet /*tag*/) {
  return std::to_array<EnumName<AugmentationSet>>({{"all", AugmentationSet::all},
                                                   {"safe", AugmentationSet::safe},
                                                   {"original", AugmentationSet::original}});
}

/// Draws with replacement. `severity` is from 0 to 10.
COMPOSER_API std::vector<ImageOp> draw_image_ops(int count, AugmentationSet set, int severity,
                                                 RandomStream& random);

/// Applies them in turn to a copy of an image: uint8 [1 or 3, H, W], on the CPU.
COMPOSER_API at::Tensor apply_image_ops(const at::Tensor& image, std::span<const ImageOp> ops);

}  // namespace composer
