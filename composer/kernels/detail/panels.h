// Matrices whose columns come in panels of 16, which is one cache line, and their products. The
// pixels of a channels-last tensor are such a matrix as they lie.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace composer::kernels::detail {

constexpr int64_t panel_width = 16;

/// A stack of matrices of one shape. `columns` is a multiple of `panel_width`.
struct Panels {
  float* data;
  int64_t layers;
  int64_t rows;
  int64_t columns;
  int64_t layer_stride;
  int64_t row_stride;
  int64_t panel_stride;

  /// Keeps the rows of each panel together. Panels and layers are an odd number of cache lines
  /// apart, so that they fall in different sets of the cache.
  static Panels packed(float* data, int64_t layers, int64_t rows, int64_t columns) {
    const int64_t panel = (rows | 1) * panel_width;
    const int64_t layer = (((rows | 1) * (columns / panel_width)) | 1) * panel_width;
    return {data, layers, rows, columns, layer, panel_width, panel};
  }

  static Panels row_major(float* data, int64_t rows, int64_t columns, int64_t row_stride) {
    return {data, 1, rows, columns, 0, row_stride, panel_width};
  }

  /// The floats that a packed stack takes.
  int64_t size() const { return layers * layer_stride; }

  float* at(int64_t layer, int64_t row, int64_t column) const {
    return data + (layer * layer_stride) + (row * row_stride) +
           (column / panel_width * panel_stride) + (column % panel_width);
  }
};

/// Memory that the caller needs next. A product fetches it, little by little, as it computes.
using Upcoming = std::array<std::span<const float>, 2>;

/// In each layer, result = left x right. `right` must be packed.
void multiply(Panels left, Panels right, Panels result, const Upcoming& upcoming);

/// In each layer, result += the transpose of left x right.
void add_transposed_product(Panels left, Panels right, Panels result, const Upcoming& upcoming);

/// A matrix whose rows may overlap. Each is `count` runs of `length` floats.
struct Runs {
  const float* data;
  int64_t row_stride;
  int64_t count;
  int64_t run_stride;
  int64_t length;
};

/// The same two, in one layer of any strides.
void multiply_runs(Runs left, Panels right, Panels result);
void add_transposed_runs(Runs left, Panels right, Panels result);

}  // namespace composer::kernels::detail
