// The body of the CUDA kernel that scores a row of logits and turns it into its gradient. It reads
// the row twice and writes it once. This is plain C++, so the tests also run it on a CPU.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include <composer/kernels/detail/packs.h>

namespace composer::detail {

constexpr int most_row_threads = 1024;

/// All pointers are the device's.
struct LogitRows {
  /// [rows, columns], where each row is whole, aligned packs. Columns after the classes are
  /// ignored, and get a gradient of 0.
  void* logits;
  FloatType type;
  int rows;
  int columns;
  int classes;
  /// One for each row. Each label is a class.
  const int64_t* labels;
  const float* weights;
  float smoothing;
  /// Whether the logits become the gradient of their weighted cross-entropy.
  bool differentiate;
  /// The results, one for each row: 0 where the weight is.
  float* cross_entropies;
  int64_t* likeliest;
};

/// The size of a row's block: whole warps.
template <class Logit>
constexpr int threads_for(int columns) {
  const int warps = ((columns / Pack<Logit>::size) + warp_threads - 1) / warp_threads;
  return warps * warp_threads < most_row_threads ? warps * warp_threads : most_row_threads;
}

/// What softmax needs to know of some logits. A NaN among them makes `odds` NaN.
struct LogitSummary {
  float top;
  /// The first column that holds `top`.
  int place;
  /// The sum of exp(logit - top).
  float odds;
  float sum;

  /// Its top is finite, since the difference of two infinities would be NaN.
  COMPOSER_IN_KERNEL static LogitSummary of_nothing() { return {-FLT_MAX, 0, 0, 0}; }

  COMPOSER_IN_KERNEL LogitSummary merged(const LogitSummary& other) const {
    const bool leads = top > other.top || (top == other.top && place <= other.place);
    const LogitSummary high = leads ? *this : other;
    const LogitSummary low = leads ? other : *this;
    return {high.top, high.place, high.odds + (low.odds * expf(low.top - high.top)),
            sum + other.sum};
  }
};

template <class Logit>
COMPOSER_IN_KERNEL LogitSummary summarize(Pack<Logit> pack, int first, int classes) {
  LogitSummary summary = LogitSummary::of_nothing();
  for (int i = 0; i < Pack<Logit>::size; ++i) {
    const auto logit = static_cast<float>(pack.values[i]);
    if (first + i < classes && logit > summary.top) summary = {logit, first + i, 0, 0};
  }
  for (int i = 0; i < Pack<Logit>::size; ++i) {
    if (first + i >= classes) continue;
    const auto logit = static_cast<float>(pack.values[i]);
    summary.odds += expf(logit - summary.top);
    summary.sum += logit;
  }
  return summary;
}

/// Sets each column of a row to `value(column, logit)`.
template <class Logit, class Block, class Value>
COMPOSER_IN_KERNEL void rewrite(const Block& block, Pack<Logit>* row, int packs, Value value) {
  block.each([&](int thread) {
    for (int at = thread; at < packs; at += block.size()) {
      Pack<Logit> pack = row[at];
      for (int i = 0; i < Pack<Logit>::size; ++i) {
        const int column = (at * Pack<Logit>::size) + i;
        pack.values[i] = static_cast<Logit>(value(column, static_cast<float>(pack.values[i])));
      }
      row[at] = pack;
    }
  });
}

/// A block has `size()` threads. `each(work)` calls `work(thread)` for all of them. So does
/// `merge(work)`, which then waits for all, and gives each the merger of their summaries.
template <class Logit, class Block>
COMPOSER_IN_KERNEL void score_row(const Block& block, const LogitRows& rows, int index) {
  const int packs = rows.columns / Pack<Logit>::size;
  Pack<Logit>* const row =
      static_cast<Pack<Logit>*>(rows.logits) + (static_cast<int64_t>(index) * packs);
  const auto report = [&](float cross_entropy, int likeliest) {
    block.each([&](int thread) {
      if (thread != 0) return;
      rows.cross_entropies[index] = cross_entropy;
      rows.likeliest[index] = likeliest;
    });
  };
  const float weight = rows.weights[index];
  if (weight == 0) {
    report(0, 0);
    if (rows.differentiate) rewrite(block, row, packs, [](int, float) { return 0.0F; });
    return;
  }

  // Read before the merge, after which another thread may overwrite it.
  const auto label = static_cast<int>(rows.labels[index]);
  const auto labelled =
      static_cast<float>(row[label / Pack<Logit>::size].values[label % Pack<Logit>::size]);
  const LogitSummary all = block.merge([&](int thread) {
    LogitSummary own = LogitSummary::of_nothing();
    for (int at = thread; at < packs; at += block.size()) {
      own = own.merged(summarize(row[at], at * Pack<Logit>::size, rows.classes));
    }
    return own;
  });

  const float kept = 1 - rows.smoothing;
  const float spread = rows.smoothing / static_cast<float>(rows.classes);
  float shortfall = kept * (all.top - labelled);
  if (spread > 0) shortfall += (rows.smoothing * all.top) - (spread * all.sum);
  report(shortfall + logf(all.odds), all.place);
  if (!rows.differentiate) return;

  const float share = 1 / all.odds;
  rewrite(block, row, packs, [&](int column, float logit) {
    const float target = column == label ? spread + kept : spread;
    return column < rows.classes ? weight * ((expf(logit - all.top) * share) - target) : 0.0F;
  });
}

}  // namespace composer::detail
