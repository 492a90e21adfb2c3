#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace composer::kernels::detail {

/// A batch of channels-last images.
struct Images {
  float* data;
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;

  bool contains(int64_t y, int64_t x) const {
    // A negative position wraps round to a huge one.
    return static_cast<uint64_t>(y) < static_cast<uint64_t>(height) &&
           static_cast<uint64_t>(x) < static_cast<uint64_t>(width);
  }
  int64_t offset(int64_t image, int64_t y, int64_t x) const {
    return ((((image * height) + y) * width) + x) * channels;
  }
};

/// The top left corner of a window, which may lie outside its image.
struct Corner {
  int64_t image;
  int64_t y;
  int64_t x;
};

/// A grid of square windows on each image, numbered row by row and image by image.
struct Windows {
  Images images;
  int64_t rows;
  int64_t columns;
  int64_t size;
  int64_t stride;
  int64_t padding;

  int64_t count() const { return images.batch * rows * columns; }

  /// Whether window i is just pixel i.
  bool are_pixels() const { return size == 1 && stride == 1 && padding == 0; }

  Corner corner(int64_t index) const {
    return {index / columns / rows, (index / columns % rows * stride) - padding,
            (index % columns * stride) - padding};
  }

  /// The next window's corner, without dividing.
  Corner after(Corner at) const {
    if (at.x + padding < (columns - 1) * stride) return {at.image, at.y, at.x + stride};
    if (at.y + padding < (rows - 1) * stride) return {at.image, at.y + stride, -padding};
    return {at.image + 1, -padding, -padding};
  }

  /// Roughly, the memory that the windows in [begin, end) are the first to reach. `begin` > 0.
  std::span<const float> first_reached_by(int64_t begin, int64_t end) const {
    const auto reach = [&](int64_t windows) {
      if (are_pixels()) return windows * images.channels;
      const Corner last = corner(windows - 1);
      return images.offset(last.image, std::clamp<int64_t>(last.y + size, 0, images.height), 0);
    };
    return {images.data + reach(begin), images.data + reach(end)};
  }
};

/// The windows from `first` on, and their values from `first_column` on, as rows of a matrix.
struct Block {
  Windows windows;
  int64_t first;
  int64_t first_column = 0;
};

}  // namespace composer::kernels::detail
