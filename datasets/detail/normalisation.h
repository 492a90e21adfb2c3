#pragma once

#include <array>
#include <cstdint>

#include <composer/core/data_shape.h>

namespace composer::detail {

/// By channel, an input is (byte / 255 - mean) / deviation.
struct Normalisation {
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};

  DataShape shape_of(int64_t channels, int64_t height, int64_t width, int64_t num_classes) const {
    return {.input = {channels, height, width},
            .num_classes = num_classes,
            .pixel_mean = {mean.begin(), mean.begin() + channels},
            .pixel_deviation = {deviation.begin(), deviation.begin() + channels}};
  }
};

inline constexpr Normalisation imagenet_normalisation{.mean = {0.485F, 0.456F, 0.406F},
                                                      .deviation = {0.229F, 0.224F, 0.225F}};

}  // namespace composer::detail
