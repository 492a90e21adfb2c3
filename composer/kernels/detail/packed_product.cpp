#include <algorithm>
#include <array>
#include <utility>

#include <composer/base/detail/divide_up.h>
#include <composer/kernels/detail/large_product.h>
#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/kernels/detail/packed_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/aligned_allocator.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::kernels::detail::HWY_NAMESPACE {
namespace {

using composer::detail::divide_up;
using namespace vectors;

// A tile's sums take three quarters of the registers.
constexpr int tile_rows = 6;
constexpr int tile_vectors = HWY_REGISTERS / 8;
constexpr int64_t tile_columns = tile_vectors * lanes;
// A strip of the right block stays in the first-level cache, and the left block in the second.
constexpr int64_t block_depth = 256;
constexpr int64_t block_rows = int64_t{24} * tile_rows;
constexpr int64_t block_columns = 1024;
constexpr int64_t cache_line = 16;
// A line more, so that a tile's rows fall in different sets of the cache.
constexpr int64_t padded_depth = block_depth + cache_line;

struct Scratch {
  HWY_ALIGN std::array<float, block_rows * padded_depth> left;
  HWY_ALIGN std::array<float, block_depth * block_columns> right;
};

/// A block of the left factor is packed in the direction in which it is contiguous.
template <bool ByRows>
struct PackedLeft {
  static constexpr int64_t row_stride = ByRows ? padded_depth : 1;
  static constexpr int64_t depth_stride = ByRows ? 1 : tile_rows;

  /// The rows that fill up the last tile keep old values, and their sums are dropped.
  static void pack(Matrix<const float> from, int64_t rows, int64_t depth, float* to) {
    if constexpr (ByRows) {
      for (int64_t r = 0; r < rows; ++r) std::copy_n(&from.at(r, 0), depth, to + (r * row_stride));
    } else {
      const int64_t whole = rows / tile_rows * tile_rows;
      for (int64_t k = 0; k < depth; ++k, to += depth_stride) {
        const float* const column = &from.at(0, k);
        for (int64_t r = 0; r < whole; r += tile_rows) {
          __builtin_prefetch(column + (4 * from.column_stride) + r);
          std::copy_n(column + r, tile_rows, to + (r * padded_depth));
        }
        std::copy_n(column + whole, rows - whole, to + (whole * padded_depth));
      }
    }
  }
};

/// Into strips of `tile_columns`, each with its rows one after another.
void pack_right(Matrix<const float> from, int64_t depth, int64_t columns, float* to) {
  const auto place = [&](int64_t k, int64_t column) {
    const int64_t inside = column % tile_columns;
    return to + ((column - inside) * depth) + (k * tile_columns) + inside;
  };
  const int64_t whole_columns = columns / tile_columns * tile_columns;
  const int64_t whole_depth = from.column_stride == 1 ? depth : depth / 4 * 4;
  if (from.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < whole_columns; column += tile_columns) {
        __builtin_prefetch(&from.at(k + 2, column));
        std::copy_n(&from.at(k, column), tile_columns, place(k, column));
      }
    }
  } else {
    for (int64_t column = 0; column < whole_columns; column += 4) {
      for (int64_t k = 0; k < whole_depth; k += 4) {
        __builtin_prefetch(&from.at(k, column + 8 + (k / 4 % 4)));
        transpose_four(&from.at(k, column), from.column_stride, place(k, column), tile_columns);
      }
    }
  }
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t column = k < whole_depth ? whole_columns : 0; column < columns; ++column) {
      *place(k, column) = from.at(k, column);
    }
  }
}

/// A part of the product, with the corners of its result and its start.
struct Tile {
  Matrix<float> result;
  Matrix<const float> start;
  int64_t rows;
  int64_t columns;
};

using Sums = std::array<std::array<Vector, tile_vectors>, tile_rows>;

template <bool Whole>
HWY_INLINE void store(const Sums& sums, const Tile& tile) {
  HWY_UNROLL(8)
  for (int r = 0; r < tile_rows; ++r) {
    HWY_UNROLL(8)
    for (int v = 0; v < tile_vectors; ++v) {
      const int64_t count = Whole ? lanes : tile.columns - (v * lanes);
      if (!Whole && (r >= tile.rows || count <= 0)) continue;
      Vector sum = sums[r][v];
      if (tile.start.data != nullptr) {
        const float* const from = tile.start.data + (r * tile.start.row_stride) + (v * lanes);
        sum = hn::Add(sum, Whole ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count));
      }
      float* const to = tile.result.data + (r * tile.result.row_stride) + (v * lanes);
      Whole ? hn::StoreU(sum, tag, to) : hn::StoreN(sum, tag, to, count);
    }
  }
}

template <class Left>
HWY_INLINE void multiply_tile(const float* left, const float* right, int64_t depth,
                              const Tile& tile) {
  Sums sums;
  HWY_UNROLL(8)
  for (int r = 0; r < tile_rows; ++r) {
    for (int64_t column = 0; column < tile_columns; column += cache_line) {
      __builtin_prefetch(tile.result.data + (r * tile.result.row_stride) + column, 1);
    }
    sums[r].fill(hn::Zero(tag));
  }
  HWY_UNROLL(4)
  for (int64_t k = 0; k < depth; ++k, left += Left::depth_stride, right += tile_columns) {
    std::array<Vector, tile_vectors> values;
    HWY_UNROLL(8)
    for (int v = 0; v < tile_vectors; ++v) values[v] = hn::Load(tag, right + (v * lanes));
    HWY_UNROLL(8)
    for (int r = 0; r < tile_rows; ++r) {
      const Vector factor = hn::Set(tag, left[r * Left::row_stride]);
      HWY_UNROLL(8)
      for (int v = 0; v < tile_vectors; ++v) sums[r][v] = hn::MulAdd(factor, values[v], sums[r][v]);
    }
  }
  if (tile.rows >= tile_rows && tile.columns >= tile_columns) {
    store<true>(sums, tile);
  } else {
    store<false>(sums, tile);
  }
}

/// The block of the left factor that is packed next. Fetching it bit by bit, while the tiles of
/// this one are computed, hides the wait for memory.
class NextBlock {
 public:
  NextBlock(const LargeProduct& p, int64_t row, int64_t k) {
    if (row >= p.rows) {
      row = 0;
      k += block_depth;
    }
    if (k >= p.depth) return;
    run_ = &p.left.at(row, k);
    runs_ = std::min(block_rows, p.rows - row);
    length_ = std::min(block_depth, p.depth - k);
    stride_ = p.left.column_stride == 1 ? p.left.row_stride : p.left.column_stride;
    if (p.left.column_stride != 1) std::swap(runs_, length_);
  }

  HWY_INLINE void fetch_share(int64_t shares_left) {
    for (int64_t count = divide_up(runs_, shares_left); count > 0;
         --count, --runs_, run_ += stride_) {
      HWY_UNROLL(1)
      for (int64_t i = 0; i < length_; i += cache_line) __builtin_prefetch(run_ + i, 0, 2);
    }
  }

 private:
  const float* run_ = nullptr;
  int64_t runs_ = 0;
  int64_t length_ = 0;
  int64_t stride_ = 0;
};

template <class Left>
HWY_NOINLINE void multiply_block(const Scratch& packed, int64_t depth, const Tile& block,
                                 NextBlock next) {
  int64_t tiles = divide_up(block.columns, tile_columns) * divide_up(block.rows, tile_rows);
  for (int64_t column = 0; column < block.columns; column += tile_columns) {
    for (int64_t row = 0; row < block.rows; row += tile_rows) {
      next.fetch_share(tiles--);
      multiply_tile<Left>(&packed.left[row * padded_depth], &packed.right[column * depth], depth,
                          {block.result.from(row, column), block.start.from(row, column),
                           block.rows - row, block.columns - column});
    }
  }
}

template <class Left>
void multiply_blocks(const LargeProduct& p, Scratch& scratch) {
  const Matrix<const float> so_far{p.result.data, p.result.row_stride, 1};
  for (int64_t column = 0; column < p.columns; column += block_columns) {
    const int64_t columns = std::min(block_columns, p.columns - column);
    for (int64_t k = 0; k < p.depth; k += block_depth) {
      const int64_t depth = std::min(block_depth, p.depth - k);
      pack_right(p.right.from(k, column), depth, columns, scratch.right.data());
      for (int64_t row = 0; row < p.rows; row += block_rows) {
        const int64_t rows = std::min(block_rows, p.rows - row);
        Left::pack(p.left.from(row, k), rows, depth, scratch.left.data());
        multiply_block<Left>(scratch, depth,
                             {p.result.from(row, column),
                              (k == 0 ? p.start : so_far).from(row, column), rows, columns},
                             NextBlock(p, row + rows, k));
      }
    }
  }
}

}  // namespace

void multiply_packed(const LargeProduct& product) {
  thread_local const auto scratch = hwy::MakeUniqueAligned<Scratch>();
  if (product.left.column_stride == 1) {
    multiply_blocks<PackedLeft<true>>(product, *scratch);
  } else {
    multiply_blocks<PackedLeft<false>>(product, *scratch);
  }
}

}  // namespace composer::kernels::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::kernels::detail {

HWY_EXPORT(multiply_packed);

void multiply_packed(const LargeProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_packed)(product);
}

}  // namespace composer::kernels::detail
#endif
