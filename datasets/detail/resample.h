#pragma once

#include <array>
#include <cstdint>

#include <composer/datasets/detail/image_decoder.h>
#include <composer/datasets/detail/taps.h>

namespace composer::detail {

/// Where resampled pixels go, and as what.
struct Planes {
  /// Of red, green and blue.
  std::array<float*, 3> first;
  int64_t row_stride;
  /// A value is byte * scale + shift.
  std::array<float, 3> scale;
  std::array<float, 3> shift;
};

/// Resizes, flips, normalises and separates the channels, a row at a time. `pixels` holds the
/// taps' sources.
void resample(const Pixels& pixels, const Taps& rows, const Taps& columns, const Planes& planes);

}  // namespace composer::detail
