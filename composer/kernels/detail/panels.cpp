#include <composer/kernels/detail/panels.h>

#include <algorithm>
#include <array>
#include <utility>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/panels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, panel_width>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr int64_t lanes = hn::MaxLanes(tag);

// A tile's sums take three quarters of the registers.
constexpr int tile_rows = 6;
constexpr int widest_tile = HWY_REGISTERS / 8;
// This many rows of a panel stay in the first-level cache.
constexpr int64_t most_depth = 256;

/// Spreads the fetching of upcoming memory evenly over a number of steps.
class Prefetcher {
 public:
  Prefetcher(const Upcoming& upcoming, int64_t steps)
      : current_(upcoming[0]),
        next_(upcoming[1]),
        pace_((1 + ((current_.size() + next_.size()) / panel_width / steps)) * panel_width) {}

  HWY_INLINE void step() {
    if (current_.empty()) current_ = std::exchange(next_, {});
    const size_t count = std::min(pace_, current_.size());
    HWY_UNROLL(1)
    for (size_t i = 0; i < count; i += panel_width) __builtin_prefetch(&current_[i], 0, 2);
    current_ = current_.subspan(count);
  }

 private:
  std::span<const float> current_;
  std::span<const float> next_;
  size_t pace_;
};

/// A part of the result, `Width` vectors wide, whose sums stay in registers.
template <int Rows, int Width>
class Tile {
 public:
  HWY_INLINE Tile(float* corner, const Panels& result) : corner_(corner), result_(result) {
    HWY_UNROLL(8)
    for (int r = 0; r < Rows; ++r) {
      __builtin_prefetch(corner + (r * result.row_stride), 1);
      sums_[r].fill(hn::Zero(tag));
    }
  }

  /// Adds the product of a column, whose values are `stride` apart, and a row of `right`.
  HWY_INLINE void add(const float* column, int64_t stride, const float* row, const Panels& right) {
    std::array<Vector, Width> values;
    HWY_UNROLL(8)
    for (int v = 0; v < Width; ++v) values[v] = hn::LoadU(tag, row + offset(v, right));
    HWY_UNROLL(8)
    for (int r = 0; r < Rows; ++r) {
      const Vector factor = hn::Set(tag, column[r * stride]);
      HWY_UNROLL(8)
      for (int v = 0; v < Width; ++v) sums_[r][v] = hn::MulAdd(factor, values[v], sums_[r][v]);
    }
  }

  /// The same for each column of a panel, and as many packed rows.
  HWY_INLINE void add_panel(const float* panel, int64_t stride, const float* rows,
                            const Panels& right) {
    HWY_UNROLL(4)
    for (int i = 0; i < panel_width; ++i) add(panel + i, stride, rows + (i * panel_width), right);
  }

  HWY_INLINE void store(bool accumulate) const {
    HWY_UNROLL(8)
    for (int r = 0; r < Rows; ++r) {
      HWY_UNROLL(8)
      for (int v = 0; v < Width; ++v) {
        float* const to = corner_ + (r * result_.row_stride) + offset(v, result_);
        hn::StoreU(accumulate ? hn::Add(sums_[r][v], hn::LoadU(tag, to)) : sums_[r][v], tag, to);
      }
    }
  }

 private:
  static HWY_INLINE int64_t offset(int vector, const Panels& matrix) {
    return (vector * lanes / panel_width * matrix.panel_stride) + (vector * lanes % panel_width);
  }

  std::array<std::array<Vector, Width>, Rows> sums_;
  float* corner_;
  const Panels& result_;
};

/// Calls `visit<Width>(column)` for strips of columns: the widest, then narrower ones for the rest.
template <int Width = widest_tile, class Visit>
HWY_INLINE void for_each_strip(int64_t begin, int64_t end, const Visit& visit) {
  for (; begin + (Width * lanes) <= end; begin += Width * lanes) {
    visit.template operator()<Width>(begin);
  }
  if constexpr (Width * lanes > panel_width) for_each_strip<Width / 2>(begin, end, visit);
}

/// Calls `visit(tile, row)` down the strip that starts at `top`, with shorter tiles at its end.
template <int Width, int Rows = tile_rows, class Visit>
HWY_INLINE void for_each_tile(const Panels& result, float* top, int64_t begin, int64_t end,
                              const Visit& visit) {
  for (; begin + Rows <= end; begin += Rows) {
    visit(Tile<Rows, Width>(top + (begin * result.row_stride), result), begin);
  }
  if constexpr (Rows > 1) for_each_tile<Width, Rows - 1>(result, top, begin, end, visit);
}

/// A low estimate of how many tiles cover that many rows of `result`.
int64_t count_tiles(const Panels& result, int64_t rows) {
  return result.layers *
         std::max<int64_t>(rows / tile_rows * result.columns / (widest_tile * lanes), 1);
}

}  // namespace

void multiply(Panels left, Panels right, Panels result, const Upcoming& upcoming) {
  Prefetcher prefetcher(upcoming, count_tiles(result, result.rows) * left.columns / panel_width);
  for (int64_t layer = 0; layer < result.layers; ++layer) {
    for (int64_t first = 0; first < left.columns; first += most_depth) {
      const int64_t depth = std::min(most_depth, left.columns - first);
      const float* const left_top = left.at(layer, 0, first);
      for_each_strip(0, result.columns, [&]<int Width>(int64_t column) HWY_ATTR {
        const float* const strip = right.at(layer, first, column);
        const auto compute = [&](auto tile, int64_t row) HWY_ATTR {
          const float* panel = left_top + (row * left.row_stride);
          for (int64_t k = 0; k < depth; k += panel_width, panel += left.panel_stride) {
            prefetcher.step();
            tile.add_panel(panel, left.row_stride, strip + (k * panel_width), right);
          }
          tile.store(first > 0);
        };
        for_each_tile<Width>(result, result.at(layer, 0, column), 0, result.rows, compute);
      });
    }
  }
}

void add_transposed_product(Panels left, Panels right, Panels result, const Upcoming& upcoming) {
  Prefetcher prefetcher(upcoming, count_tiles(result, result.rows));
  for (int64_t layer = 0; layer < result.layers; ++layer) {
    for_each_strip(0, result.columns, [&]<int Width>(int64_t column) HWY_ATTR {
      const float* const strip = right.at(layer, 0, column);
      for (int64_t first = 0; first < left.columns; first += panel_width) {
        const float* const panel = left.at(layer, 0, first);
        const auto compute = [&](auto tile, int64_t row) HWY_ATTR {
          prefetcher.step();
          HWY_UNROLL(4)
          for (int64_t k = 0; k < left.rows; ++k) {
            tile.add(panel + (k * left.row_stride) + row, 1, strip + (k * right.row_stride), right);
          }
          tile.store(true);
        };
        for_each_tile<Width>(result, result.at(layer, first, column), 0, panel_width, compute);
      }
    });
  }
}

void multiply_runs(Runs left, Panels right, Panels result) {
  for_each_strip(0, result.columns, [&]<int Width>(int64_t column) HWY_ATTR {
    const auto compute = [&](auto tile, int64_t row) HWY_ATTR {
      const float* run = left.data + (row * left.row_stride);
      const float* factors = right.at(0, 0, column);
      for (int64_t number = 0; number < left.count; ++number, run += left.run_stride) {
        for (int64_t i = 0; i < left.length; ++i, factors += right.row_stride) {
          tile.add(run + i, left.row_stride, factors, right);
        }
      }
      tile.store(false);
    };
    for_each_tile<Width>(result, result.at(0, 0, column), 0, result.rows, compute);
  });
}

void add_transposed_runs(Runs left, Panels right, Panels result) {
  for_each_strip(0, result.columns, [&]<int Width>(int64_t column) HWY_ATTR {
    const float* const strip = right.at(0, 0, column);
    for (int64_t number = 0; number < left.count; ++number) {
      const float* const run = left.data + (number * left.run_stride);
      const auto compute = [&](auto tile, int64_t row) HWY_ATTR {
        for (int64_t k = 0; k < right.rows; ++k) {
          tile.add(run + (k * left.row_stride) + row, 1, strip + (k * right.row_stride), right);
        }
        tile.store(true);
      };
      for_each_tile<Width>(result, result.at(0, number * left.length, column), 0, left.length,
                           compute);
    }
  });
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(multiply);
HWY_EXPORT(add_transposed_product);
HWY_EXPORT(multiply_runs);
HWY_EXPORT(add_transposed_runs);

void multiply(Panels left, Panels right, Panels result, const Upcoming& upcoming) {
  HWY_DYNAMIC_DISPATCH(multiply)(left, right, result, upcoming);
}

void add_transposed_product(Panels left, Panels right, Panels result, const Upcoming& upcoming) {
  HWY_DYNAMIC_DISPATCH(add_transposed_product)(left, right, result, upcoming);
}

void multiply_runs(Runs left, Panels right, Panels result) {
  HWY_DYNAMIC_DISPATCH(multiply_runs)(left, right, result);
}

void add_transposed_runs(Runs left, Panels right, Panels result) {
  HWY_DYNAMIC_DISPATCH(add_transposed_runs)(left, right, result);
}

}  // namespace composer::kernels::detail
#endif
