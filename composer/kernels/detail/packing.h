// Copies between tensors and packed stacks.
#pragma once

#include <cstdint>

#include <composer/kernels/detail/panels.h>
#include <composer/kernels/detail/windows.h>

namespace composer::kernels::detail {

/// For each tap, a matrix of which either the rows or the columns are contiguous.
struct Filters {
  float* data;
  int64_t taps;
  int64_t tap_stride;
  int64_t row_stride;
  int64_t column_stride;

  float* at(int64_t tap, int64_t row, int64_t column) const {
    return data + (tap * tap_stride) + (row * row_stride) + (column * column_stride);
  }
};

/// Copies each tap, from that column on, to a layer.
void pack_filters(const Filters& from, int64_t first_column, const Panels& to);

/// The reverse, for filters whose `column_stride` is 1.
void unpack_filters(const Panels& from, const Filters& to, int64_t first_column);

/// Copies each window to a row, pixel after pixel, with zeros for those outside the image.
void pack_windows(const Block& from, const Panels& to);

}  // namespace composer::kernels::detail
