// The CUDA kernels of a table, in C++ that the host's compiler takes too, so that they can be
// tested without a GPU. One warp takes a bag or a row, and its lanes take the columns in turn. No
// two warps write the same number, and each adds in the order of the batch, so results never vary.
//
// A kernel reaches its threads through a `Warp`, which has:
//
//   index, count   its place among the warps of the grid
//   each(work)     calls work(lane) for every lane, after all that the lanes did before
//   sum(term)      gives every lane the sum of term(lane)
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include <c10/util/Half.h>

#include <composer/base/detail/divide_up.h>
#include <composer/embedding/detail/row_kernels.h>

#ifdef __CUDACC__
#define COMPOSER_ON_GPU __device__
#else
#define COMPOSER_ON_GPU
#endif

namespace composer::detail {

constexpr int warp_lanes = 32;
constexpr int warps_per_block = 8;

/// A warp for each item, up to several times what a GPU runs at once. Then each takes more.
inline int blocks_for(int64_t items) {
  constexpr int64_t most_blocks = 4096;
  return static_cast<int>(std::clamp<int64_t>(divide_up(items, warps_per_block), 1, most_blocks));
}

COMPOSER_ON_GPU inline float load_weight(const TableRows& table, int64_t place) {
  if (table.is_half) return static_cast<const c10::Half*>(table.weights)[place];
  return static_cast<const float*>(table.weights)[place];
}

/// Writes a row of `pooled` for each bag.
struct PoolKernel {
  TableRows table;
  int64_t bags;
  /// Where each bag starts, then where the last one ends.
  const int64_t* offsets;
  const int64_t* ids;
  /// One for each id, or null.
  const float* factors;
  bool is_mean;
  float* pooled;
  int64_t stride;

  int blocks() const { return blocks_for(bags); }

  template <class Warp>
  COMPOSER_ON_GPU void run(const Warp& warp) const {
    for (int64_t bag = warp.index; bag < bags; bag += warp.count) {
      warp.each([&](int lane) {
        for (int64_t column = lane; column < table.width; column += warp_lanes) {
          pooled[(bag * stride) + column] = sum_of(offsets[bag], offsets[bag + 1], column);
        }
      });
    }
  }

 private:
  COMPOSER_ON_GPU float sum_of(int64_t begin, int64_t end, int64_t column) const {
    const float share = is_mean && end > begin ? 1 / static_cast<float>(end - begin) : 1;
    float sum = 0;
    for (int64_t i = begin; i < end; ++i) {
      const float weight = load_weight(table, ((ids[i] - table.first_row) * table.width) + column);
      sum = fmaf(factors != nullptr ? factors[i] : share, weight, sum);
    }
    return sum;
  }
};

/// Updates each row that was used once, by the sum of its gradients.
struct UpdateKernel {
  TableRows table;
  RowStep step;
  int64_t uses;
  /// These three are those of SortedUses.
  const int64_t* ids;
  const int64_t* bags;
  const float* factors;
  /// A row for each bag, with the step's `gradient_columns`.
  const float* gradient;
  int64_t stride;

  int blocks() const { return blocks_for(uses); }

  template <class Warp>
  COMPOSER_ON_GPU void run(const Warp& warp) const {
    for (int64_t use = warp.index; use < uses; use += warp.count) {
      if (use > 0 && ids[use - 1] == ids[use]) continue;
      const Row row{ids[use] - table.first_row, use, end_of_run(use)};
      const float rate = is_rowwise(step.rule) ? rate_for(advance_rowwise(warp, row)) : step.lr;
      warp.each([&](int lane) {
        for (int64_t column = lane; column < table.width; column += warp_lanes) {
          update(row, column, rate);
        }
      });
    }
  }

 private:
  struct Row {
    /// Among those that are held.
    int64_t index;
    int64_t first_use;
    int64_t end_use;
  };

  /// Most runs of an id are short and a few are very long, so the leaps grow, and then shrink.
  COMPOSER_ON_GPU int64_t end_of_run(int64_t first) const {
    const auto is_within = [&](int64_t use) { return use < uses && ids[use] == ids[first]; };
    int64_t last = first;
    int64_t leap = 1;
    for (; is_within(last + leap); leap *= 2) last += leap;
    for (leap /= 2; leap > 0; leap /= 2) last += is_within(last + leap) ? leap : 0;
    return last + 1;
  }

  COMPOSER_ON_GPU float gradient_of(const Row& row, int64_t column) const {
    float sum = 0;
    for (int64_t i = row.first_use; i < row.end_use; ++i) {
      sum = fmaf(factors != nullptr ? factors[i] : 1, gradient[(bags[i] * stride) + column], sum);
    }
    return sum;
  }

  COMPOSER_ON_GPU float next_second_moment(float moment, float square) const {
    return is_adam(step.rule) ? fmaf(step.second_share, square - moment, moment) : moment + square;
  }

  COMPOSER_ON_GPU float rate_for(float second_moment) const {
    const float divisor = fmaf(sqrtf(second_moment), step.root_scale, step.eps);
    // With an eps of 0, a row that has had no gradient stays as it is.
    return divisor == 0 ? 0 : step.lr / divisor;
  }

  /// A row may be too wide for registers, so `update` sums its gradients again.
  template <class Warp>
  COMPOSER_ON_GPU float advance_rowwise(const Warp& warp, const Row& row) const {
    const int64_t width = step.gradient_columns.size();
    const float squares = warp.sum([&](int lane) {
      float sum = 0;
      for (int64_t column = lane; column < width; column += warp_lanes) {
        const float value = gradient_of(row, column);
        sum = fmaf(value, value, sum);
      }
      return sum;
    });
    const float moment =
        next_second_moment(step.second_moment[row.index], squares / static_cast<float>(width));
    warp.each([&](int lane) {
      if (lane == 0) step.second_moment[row.index] = moment;
    });
    return moment;
  }

  COMPOSER_ON_GPU void update(const Row& row, int64_t column, float rate) const {
    const int64_t place = (row.index * table.width) + column;
    const int64_t whole_column = table.first_column + column;
    float direction = gradient_of(row, whole_column - step.gradient_columns.begin);
    if (step.rule != RowRule::sgd && !is_rowwise(step.rule)) {
      float& moment = step.second_moment[place];
      moment = next_second_moment(moment, direction * direction);
      rate = rate_for(moment);
    }
    if (is_adam(step.rule)) {
      float& moment = step.first_moment[place];
      direction = moment = fmaf(step.first_share, direction - moment, moment);
    }
    const float exact = fmaf(-rate, direction, load_weight(table, place));
    if (table.is_half) {
      const uint64_t row_bits = step.rounding.with(table.first_row + row.index).bits();
      static_cast<c10::Half*>(table.weights)[place] =
          round_at_random(exact, static_cast<uint32_t>(row_bits + whole_column));
    } else {
      static_cast<float*>(table.weights)[place] = exact;
    }
  }

  /// To one of the two nearest fp16 numbers, with the draws of the CPU's tables.
  COMPOSER_ON_GPU static float round_at_random(float exact, uint32_t counter) {
    counter = (counter ^ (counter >> 16)) * 0x85EBCA6BU;
    counter = (counter ^ (counter >> 13)) * 0xC2B2AE35U;
    const float noise = static_cast<float>(counter >> 19) * 0x1p-13F;
    const auto power_of_two = std::bit_cast<float>(std::bit_cast<uint32_t>(exact) & 0x7F800000U);
    const float gap = fminf(fmaxf(power_of_two * 0x1p-10F, 0x1p-24F), 32);
    return copysignf(floorf((fabsf(exact) / gap) + noise) * gap, exact);
  }
};

}  // namespace composer::detail
