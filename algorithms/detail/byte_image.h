#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace composer::detail {

/// A view of one or three planes of bytes, which its operations change in place. They round as
/// Pillow's do.
struct ByteImage {
  uint8_t* bytes;
  int64_t channels;
  int64_t height;
  int64_t width;

  int64_t area() const { return height * width; }
  std::span<uint8_t> plane(int64_t channel) const {
    return {bytes + (channel * area()), static_cast<size_t>(area())};
  }

  void autocontrast() const;
  void equalize() const;
  void posterize(int bits) const;
  void solarize(double threshold) const;

  /// The pixel at (x, y) becomes the bilinear sample at (ax + by + c, dx + ey + f), or black.
  void warp(const std::array<double, 6>& matrix) const;
  void rotate(double degrees) const;

  /// Each multiplies the distance from a duller image: gray, flat, black or blurred.
  void scale_color(float factor) const;
  void scale_contrast(float factor) const;
  void scale_brightness(float factor) const;
  void scale_sharpness(float factor) const;
};

}  // namespace composer::detail
