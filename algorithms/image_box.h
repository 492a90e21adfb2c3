#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

namespace composer {

/// A rectangle of pixels, which may be empty.
struct ImageBox {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;

  /// That part of images [..., H, W], as a view.
  at::Tensor of(const at::Tensor& images) const {
    return images.narrow(-2, top, height).narrow(-1, left, width);
  }
};

}  // namespace composer
