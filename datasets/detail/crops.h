// Which part of an image becomes an input, as torchvision's transforms choose it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/datasets/detail/image_decoder.h>

namespace composer::detail {

/// Along one side: [begin, end) is cut from the image and resized, and a window of that is kept.
struct CropAxis {
  double begin = 0;
  double end = 0;
  int64_t resized = 0;
  /// Where the window starts in the resized pixels. Negative if it starts in padding.
  int64_t offset = 0;
  /// Reverses the pixels in the window, but not its padding.
  bool flipped = false;

  /// The image's pixels for each resized one.
  double step() const { return (end - begin) / static_cast<double>(resized); }
  /// The part of a window that is not padding.
  Interval covered(int64_t window) const;
  /// The resized pixel at a covered position of the window.
  int64_t resized_at(int64_t position, int64_t window) const;
};

struct Crop {
  CropAxis rows;
  CropAxis columns;
};

/// The whole of a side, resized, with the window in its middle.
CropAxis centred(int64_t side, int64_t resized, int64_t window);

/// Makes square inputs: Resize, and then either RandomResizedCrop and a flip, or CenterCrop.
struct COMPOSER_API Cropping {
  int64_t size = 224;
  /// Of the shorter side.
  std::optional<int64_t> resize;
  bool is_random = false;
  std::array<double, 2> area = {0.08, 1};
  std::array<double, 2> aspect = {3.0 / 4, 4.0 / 3};
  bool flips = true;

  Crop choose(int64_t height, int64_t width, RandomStream& random) const;
};

}  // namespace composer::detail
