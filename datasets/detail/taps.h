#pragma once

#include <cstdint>
#include <vector>

#include <composer/datasets/detail/crops.h>

namespace composer::detail {

/// Pillow's antialiased bilinear filter along one side: each output is a weighted sum of `count`
/// neighbouring pixels.
struct Taps {
  /// For the covered part of a window, from an image that is decoded at 1 / `reduction`.
  Taps(const CropAxis& axis, int64_t window, int reduction);

  int64_t outputs() const { return std::ssize(first); }

  /// The pixels that any output reads.
  Interval source;
  int64_t count = 0;
  /// By output, counted from `source.begin`.
  std::vector<int64_t> first;
  /// [outputs, count]
  std::vector<float> weights;
};

}  // namespace composer::detail
