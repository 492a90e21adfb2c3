// Crops of an image that has a label for each pixel. Label 0 is the background.
#pragma once

#include <cstdint>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/datasets/detail/crops.h>

namespace composer::detail {

/// [window, window], by the nearest pixel, and padded with background. The crop is cut from the
/// whole of each side.
COMPOSER_API std::vector<uint8_t> crop_labels(const LabelMap& labels, const Crop& crop,
                                              int64_t window);

/// Resizes to a square, and takes a random window, flipped half of the time. It looks for one that
/// no class dominates. A square smaller than the window is centred in it.
COMPOSER_API Crop choose_varied_crop(const LabelMap& labels, int64_t resized, int64_t window,
                                     RandomStream& random);

}  // namespace composer::detail
