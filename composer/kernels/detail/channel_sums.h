// Threads for the passes of batch_norm_rows.h. The tensors are dense, with dimension 1 innermost.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>

#include <composer/kernels/detail/batch_norm_rows.h>

namespace composer::kernels::detail {

inline int64_t rows_of(const at::Tensor& x) { return x.numel() / x.size(1); }

inline int64_t parts_of(const at::Tensor& x) {
  // Below this many values, waking a thread costs more than it saves.
  constexpr int64_t least_values_per_thread = 16'384;
  return std::clamp<int64_t>(x.numel() / least_values_per_thread, 1, at::get_num_threads());
}

/// Calls `work(rows, part)` for each thread's share of the rows.
template <class Work>
void for_each_part(const at::Tensor& x, const Work& work) {
  const int64_t parts = parts_of(x);
  const int64_t rows = rows_of(x);
  at::parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      work(Rows{rows * part / parts, rows * (part + 1) / parts, x.size(1)}, part);
    }
  });
}

/// Runs `add(rows, sums)` in parallel. Returns each channel's first sum, each one's second, and
/// the number of rows.
template <class Add>
std::vector<double> sum_channels(const at::Tensor& x, const Add& add) {
  const int64_t channels = x.size(1);
  // Far enough apart that neither a cache line nor a prefetcher spans two threads' sums.
  const int64_t stride = (2 * channels) + 512;
  std::vector<double> sums(parts_of(x) * stride);
  for_each_part(x, [&](Rows rows, int64_t part) {
    add(rows, Sums{&sums[part * stride], &sums[(part * stride) + channels]});
  });
  for (int64_t part = 1; part < parts_of(x); ++part) {
    for (int64_t i = 0; i < 2 * channels; ++i) sums[i] += sums[(part * stride) + i];
  }
  sums.resize(2 * channels);
  sums.push_back(static_cast<double>(rows_of(x)));
  return sums;
}

}  // namespace composer::kernels::detail
