#include <composer/kernels/detail/packing.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <composer/kernels/detail/small_product.h>

namespace composer::kernels::detail {
namespace {

constexpr std::array<float, panel_width> zeros{};

void copy_line(const float* from, float* to) { std::memcpy(to, from, sizeof(zeros)); }

/// Packs a square of `panel_width` values a side.
void pack_square(const float* from, int64_t row_stride, int64_t column_stride, float* to) {
  if (column_stride != 1) {
    return transpose({from, column_stride, 1}, {to, panel_width, 1}, panel_width, panel_width);
  }
  for (int64_t i = 0; i < panel_width; ++i) {
    copy_line(from + (i * row_stride), to + (i * panel_width));
  }
}

}  // namespace

void pack_filters(const Filters& from, int64_t first_column, const Panels& to) {
  for (int64_t column = 0; column < to.columns; column += panel_width) {
    for (int64_t tap = 0; tap < from.taps; ++tap) {
      for (int64_t row = 0; row < to.rows; row += panel_width) {
        pack_square(from.at(tap, row, first_column + column), from.row_stride, from.column_stride,
                    to.at(tap, row, column));
      }
    }
  }
}

void unpack_filters(const Panels& from, const Filters& to, int64_t first_column) {
  for (int64_t row = 0; row < from.rows; ++row) {
    for (int64_t tap = 0; tap < to.taps; ++tap) {
      for (int64_t column = 0; column < from.columns; column += panel_width) {
        copy_line(from.at(tap, row, column), to.at(tap, row, first_column + column));
      }
    }
  }
}

void pack_windows(const Block& from, const Panels& to) {
  const Windows windows = from.windows;
  const Images& images = windows.images;
  // Each round copies the columns that come from one pixel of the windows.
  for (int64_t column = 0, count = 0; column < to.columns; column += count) {
    const int64_t pixel = (from.first_column + column) / images.channels;
    const int64_t channel = (from.first_column + column) % images.channels;
    count = std::min(images.channels - channel, to.columns - column);
    Corner corner = windows.corner(from.first);
    for (int64_t row = 0; row < to.rows; ++row, corner = windows.after(corner)) {
      const int64_t y = corner.y + (pixel / windows.size);
      const int64_t x = corner.x + (pixel % windows.size);
      const bool inside = images.contains(y, x);
      const int64_t offset = images.offset(corner.image, y, x) + channel;
      float* line = to.at(0, row, column);
      for (int64_t i = 0; i < count; i += panel_width, line += to.panel_stride) {
        copy_line(inside ? images.data + offset + i : zeros.data(), line);
      }
    }
  }
}

}  // namespace composer::kernels::detail
