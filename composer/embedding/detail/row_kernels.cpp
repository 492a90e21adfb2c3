#include <composer/embedding/detail/row_kernels.h>

#include <algorithm>
#include <array>
#include <vector>

#include <composer/kernels/detail/simd_targets.h>

// clang-format off
#define HWY_TARGET_INCLUDE "composer/embedding/detail/row_kernels.cpp"
#include <hwy/foreach_target.h>
#include <composer/kernels/detail/vectors.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace composer::detail::HWY_NAMESPACE {
namespace {

namespace vectors = kernels::detail::HWY_NAMESPACE::vectors;
using namespace vectors;
using vectors::load;

using Half = hwy::float16_t;
constexpr hn::Rebind<Half, Tag> halves;
constexpr hn::Rebind<uint16_t, Tag> half_bits;
constexpr hn::RebindToUnsigned<Tag> words;

/// Rows lie anywhere in memory, so they are fetched this many ids ahead.
constexpr int64_t fetch_distance = 32;
constexpr int64_t cache_line = 64;

/// Calls `visit(column, count)` for each vector of a row. Only the last may be short.
template <class Visit>
HWY_INLINE void for_each_vector(int64_t width, const Visit& visit) {
  int64_t column = 0;
  for (; column + lanes <= width; column += lanes) visit(column, lanes);
  if (column < width) visit(column, width - column);
}

HWY_INLINE Vector load(const uint16_t* from, int64_t count) {
  return hn::PromoteTo(tag, hn::BitCast(halves, load(half_bits, from, count)));
}

template <class T>
HWY_INLINE void fetch_row(const T* rows, int64_t row, int64_t width) {
  constexpr int64_t step = cache_line / sizeof(T);
  const T* const first = rows + (row * width);
  for (int64_t column = 0; column < width; column += step) {
    // Into the second-level cache, which can wait for more lines at once than the first.
    __builtin_prefetch(first + column, 0, 2);
  }
}

/// In [0, 1), with the 13 bits that fp32 has beyond fp16. Each lane hashes the next counter.
HWY_INLINE Vector noise(uint32_t counter) {
  auto bits = hn::Iota(words, counter);
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(words, 0x85EBCA6BU));
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(words, 0xC2B2AE35U));
  const auto top = hn::BitCast(hn::RebindToSigned<Tag>(), hn::ShiftRight<19>(bits));
  return hn::Mul(hn::ConvertTo(tag, top), all(0x1p-13F));
}

/// To one of the two nearest fp16 numbers, so that the mean is `exact`.
HWY_INLINE Vector round_at_random(Vector exact, uint32_t counter) {
  const Vector power_of_two = hn::And(exact, hn::Inf(tag));
  const Vector gap = hn::Clamp(hn::Mul(power_of_two, all(0x1p-10F)), all(0x1p-24F), all(32));
  const Vector gaps = hn::Floor(hn::Add(hn::Div(hn::Abs(exact), gap), noise(counter)));
  return hn::CopySignToAbs(hn::Mul(gaps, gap), exact);
}

template <class Weight>
class Pooler {
 public:
  Pooler(const TableRows& table, const BagList& bags)
      : rows_(static_cast<const Weight*>(table.weights)),
        width_(table.width),
        first_row_(table.first_row),
        bags_(bags) {}

  void run(float* pooled, int64_t stride) const {
    for (int64_t bag = 0; bag < bags_.size(); ++bag, pooled += stride) {
      int64_t column = 0;
      for (; column + (4 * lanes) <= width_; column += 4 * lanes) {
        sum_columns<4>(bag, column, lanes, pooled);
      }
      for (; column < width_; column += lanes) {
        sum_columns<1>(bag, column, std::min(lanes, width_ - column), pooled);
      }
    }
  }

 private:
  /// Sums some vectors of `count` columns in registers, which leaves the loads to the rows.
  template <int Vectors>
  HWY_INLINE void sum_columns(int64_t bag, int64_t column, int64_t count, float* pooled) const {
    std::array<Vector, Vectors> sums;
    sums.fill(hn::Zero(tag));
    const int64_t last = bags_.offsets.back() - 1;
    for (int64_t place = bags_.offsets[bag]; place < bags_.offsets[bag + 1]; ++place) {
      fetch_row(row_at(std::min(place + fetch_distance, last)) + column, 0, Vectors * lanes);
      const Weight* const row = row_at(place) + column;
      const Vector factor = all(bags_.factor(bag, place));
      for (int i = 0; i < Vectors; ++i) {
        sums[i] = hn::MulAdd(factor, load(row + (i * lanes), count), sums[i]);
      }
    }
    for (int i = 0; i < Vectors; ++i) store(sums[i], tag, pooled + column + (i * lanes), count);
  }

  HWY_INLINE const Weight* row_at(int64_t place) const {
    return rows_ + ((bags_.ids[place] - first_row_) * width_);
  }

  const Weight* rows_;
  int64_t width_;
  int64_t first_row_;
  BagList bags_;
};

template <class Weight, RowRule Rule>
class Updater {
 public:
  Updater(const TableRows& table, const RowStep& step)
      : rows_(static_cast<Weight*>(table.weights)),
        width_(table.width),
        first_row_(table.first_row),
        first_column_(table.first_column),
        step_(step),
        gradient_(step.gradient_columns.size() + lanes) {}

  void run(std::span<const RowUse> uses) {
    for (int64_t i = 0; i < std::ssize(uses); ++i) {
      if (i + fetch_distance < std::ssize(uses)) fetch(uses[i + fetch_distance]);
      add(uses[i], /*is_first=*/i == 0 || uses[i - 1].row != uses[i].row);
      if (i + 1 == std::ssize(uses) || uses[i + 1].row != uses[i].row) update(uses[i].row);
    }
  }

 private:
  HWY_INLINE int64_t gradient_width() const { return step_.gradient_columns.size(); }

  HWY_INLINE void fetch(const RowUse& use) const {
    fetch_row(use.bag_gradient, 0, gradient_width());
    fetch_row(rows_, use.row, width_);
    if constexpr (is_adam(Rule)) fetch_row(step_.first_moment, use.row, width_);
    if constexpr (Rule != RowRule::sgd) {
      fetch_row(step_.second_moment, use.row, is_rowwise(Rule) ? 1 : width_);
    }
  }

  HWY_INLINE void add(const RowUse& use, bool is_first) {
    for_each_vector(gradient_width(), [&](int64_t i, int64_t count) HWY_ATTR {
      const Vector sum = is_first ? hn::Zero(tag) : hn::LoadU(tag, &gradient_[i]);
      hn::StoreU(hn::MulAdd(all(use.factor), load(use.bag_gradient + i, count), sum), tag,
                 &gradient_[i]);
    });
  }

  HWY_INLINE Vector next_second_moment(Vector moment, Vector square) const {
    if constexpr (!is_adam(Rule)) return hn::Add(moment, square);
    return hn::MulAdd(all(step_.second_share), hn::Sub(square, moment), moment);
  }

  HWY_INLINE Vector rate_for(Vector second_moment) const {
    const Vector divisor =
        hn::MulAdd(hn::Sqrt(second_moment), all(step_.root_scale), all(step_.eps));
    // With an eps of 0, a row that has had no gradient stays as it is.
    return hn::IfThenZeroElse(hn::Eq(divisor, hn::Zero(tag)), hn::Div(all(step_.lr), divisor));
  }

  HWY_INLINE Vector advance_rowwise_moment(int64_t row) const {
    Vector squares = hn::Zero(tag);
    for (int64_t i = 0; i < gradient_width(); i += lanes) {
      const Vector gradient = hn::LoadU(tag, &gradient_[i]);
      squares = hn::MulAdd(gradient, gradient, squares);
    }
    const float mean = hn::ReduceSum(tag, squares) / static_cast<float>(gradient_width());
    const Vector moment = next_second_moment(all(step_.second_moment[row]), all(mean));
    step_.second_moment[row] = hn::GetLane(moment);
    return moment;
  }

  HWY_INLINE void update(int64_t row) {
    Vector rate = all(step_.lr);
    if constexpr (is_rowwise(Rule)) rate = rate_for(advance_rowwise_moment(row));
    const float* const gradient = &gradient_[first_column_ - step_.gradient_columns.begin];
    for_each_vector(width_, [&](int64_t i, int64_t count) HWY_ATTR {
      const int64_t at = (row * width_) + i;
      Vector direction = hn::LoadU(tag, gradient + i);
      if constexpr (Rule != RowRule::sgd && !is_rowwise(Rule)) {
        float* const place = step_.second_moment + at;
        const Vector moment = next_second_moment(load(place, count), hn::Mul(direction, direction));
        store(moment, tag, place, count);
        rate = rate_for(moment);
      }
      if constexpr (is_adam(Rule)) {
        const Vector moment = load(step_.first_moment + at, count);
        direction = hn::MulAdd(all(step_.first_share), hn::Sub(direction, moment), moment);
        store(direction, tag, step_.first_moment + at, count);
      }
      const Vector exact = hn::NegMulAdd(rate, direction, load(rows_ + at, count));
      if constexpr (sizeof(Weight) == sizeof(float)) {
        store(exact, tag, rows_ + at, count);
      } else {
        const auto counter =
            static_cast<uint32_t>(step_.rounding.with(first_row_ + row).bits() + first_column_ + i);
        const auto rounded = hn::DemoteTo(halves, round_at_random(exact, counter));
        store(hn::BitCast(half_bits, rounded), half_bits, rows_ + at, count);
      }
    });
  }

  Weight* rows_;
  int64_t width_;
  int64_t first_row_;
  int64_t first_column_;
  RowStep step_;
  /// The present row's sum so far, with room to fill the last vector.
  std::vector<float> gradient_;
};

template <class Weight>
void update(const TableRows& table, const RowStep& step, std::span<const RowUse> uses) {
  using enum RowRule;
  switch (step.rule) {
    case sgd:
      Updater<Weight, sgd>(table, step).run(uses);
      break;
    case adagrad:
      Updater<Weight, adagrad>(table, step).run(uses);
      break;
    case rowwise_adagrad:
      Updater<Weight, rowwise_adagrad>(table, step).run(uses);
      break;
    case adam:
      Updater<Weight, adam>(table, step).run(uses);
      break;
    case partial_rowwise_adam:
      Updater<Weight, partial_rowwise_adam>(table, step).run(uses);
      break;
  }
}

}  // namespace

void pool_bags(const TableRows& table, const BagList& bags, float* pooled, int64_t stride) {
  if (table.is_half) {
    Pooler<uint16_t>(table, bags).run(pooled, stride);
  } else {
    Pooler<float>(table, bags).run(pooled, stride);
  }
}

void update_rows(const TableRows& table, const RowStep& step, std::span<const RowUse> uses) {
  if (table.is_half) {
    update<uint16_t>(table, step, uses);
  } else {
    update<float>(table, step, uses);
  }
}

}  // namespace composer::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace composer::detail {

HWY_EXPORT(pool_bags);
HWY_EXPORT(update_rows);

void pool_bags(const TableRows& table, const BagList& bags, float* pooled, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(pool_bags)(table, bags, pooled, stride);
}

void update_rows(const TableRows& table, const RowStep& step, std::span<const RowUse> uses) {
  HWY_DYNAMIC_DISPATCH(update_rows)(table, step, uses);
}

}  // namespace composer::detail
#endif
