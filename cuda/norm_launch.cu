#include <algorithm>
#include <bit>

#include <composer/base/detail/divide_up.h>
#include <composer/cuda/float_types.h>
#include <composer/cuda/norm_launch.h>

namespace composer::cuda {
namespace {

using detail::Pack;
using detail::warp_threads;

constexpr unsigned all_lanes = ~0U;
constexpr int block_threads = 256;
constexpr int block_warps = block_threads / warp_threads;
constexpr int blocks_per_multiprocessor = 2;
/// A cache line. Wider strips would leave each channel more sums to add up.
constexpr int most_strip_packs = 8;
/// A thread starts the loads of this many rows before it uses any, which hides their latency.
constexpr int rows_in_flight = 4;

/// What a thread works on: one pack of channels, in some of the rows.
class Column {
 public:
  __device__ explicit Column(const NormGrid& grid)
      : grid_(grid),
        lane_(static_cast<int>(threadIdx.x) % grid.strip_packs),
        pack_((static_cast<int>(blockIdx.x) * grid.strip_packs) + lane_) {}

  /// The last strip may reach past the channels.
  __device__ bool exists() const { return pack_ < grid_.packs; }
  __device__ int pack() const { return pack_; }
  __device__ int64_t place(int64_t row) const { return (row * grid_.packs) + pack_; }
  /// A strip's bytes lie together, so that a warp writes whole sectors.
  __device__ int64_t byte(int64_t row) const {
    return (((blockIdx.x * grid_.rows) + row) * grid_.strip_packs) + lane_;
  }

  /// Calls `use(row, load(row))`. Sums go backwards and the passes after them forwards, so that
  /// each starts with the rows that the kernel before it has left in the cache.
  template <bool backwards, class Load, class Use>
  __device__ void for_each_row(const Load& load, const Use& use) const {
    if (!exists()) return;
    const int height = block_threads / grid_.strip_packs;
    const int64_t run = height * rows_in_flight;
    const auto row_at = [&](int64_t index) { return backwards ? grid_.rows - 1 - index : index; };
    int64_t index = (blockIdx.y * run) + (threadIdx.x / grid_.strip_packs);
    for (; index + run - height < grid_.rows; index += gridDim.y * run) {
      decltype(load(0)) loaded[rows_in_flight];
#pragma unroll
      for (int i = 0; i < rows_in_flight; ++i) loaded[i] = load(row_at(index + (i * height)));
#pragma unroll
      for (int i = 0; i < rows_in_flight; ++i) use(row_at(index + (i * height)), loaded[i]);
    }
    for (; index < grid_.rows; index += height) use(row_at(index), load(row_at(index)));
  }

  /// Adds up the block's `own` sums into `sums`, which is [channels, groups]. All threads call it.
  template <int size>
  __device__ void store_sums(float2 (&own)[size], float* sums) const {
    __shared__ float2 of_warps[block_warps][most_strip_packs * size];
    const auto thread = static_cast<int>(threadIdx.x);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      for (int offset = warp_threads / 2; offset >= grid_.strip_packs; offset /= 2) {
        own[i].x += __shfl_down_sync(all_lanes, own[i].x, offset);
        own[i].y += __shfl_down_sync(all_lanes, own[i].y, offset);
      }
      if (thread % warp_threads == lane_)
        of_warps[thread / warp_threads][(lane_ * size) + i] = own[i];
    }
    __syncthreads();
    const int strip_channels = grid_.strip_packs * size;
    const int channel = (static_cast<int>(blockIdx.x) * strip_channels) + thread;
    if (thread >= strip_channels || channel >= grid_.channels) return;
    float2 sum{};
    for (const auto& of_warp : of_warps) {
      sum.x += of_warp[thread].x;
      sum.y += of_warp[thread].y;
    }
    reinterpret_cast<float2*>(sums)[(int64_t{channel} * grid_.groups) + blockIdx.y] = sum;
  }

 private:
  const NormGrid& grid_;
  int lane_;
  int pack_;
};

/// Calls `finish(channel, sums)` once for each channel, after a warp has added up its blocks' sums.
template <class Finish>
__device__ void for_each_total(const NormGrid& grid, const float* sums, const Finish& finish) {
  const auto channel = static_cast<int>((blockIdx.x * block_warps) + (threadIdx.x / warp_threads));
  const auto lane = static_cast<int>(threadIdx.x % warp_threads);
  if (channel >= grid.channels) return;
  const float2* const parts =
      reinterpret_cast<const float2*>(sums) + (int64_t{channel} * grid.groups);
  double2 total{};
  for (int group = lane; group < grid.groups; group += warp_threads) {
    total.x += parts[group].x;
    total.y += parts[group].y;
  }
  for (int offset = warp_threads / 2; offset > 0; offset /= 2) {
    total.x += __shfl_down_sync(all_lanes, total.x, offset);
    total.y += __shfl_down_sync(all_lanes, total.y, offset);
  }
  if (lane == 0) finish(channel, total);
}

template <class Value>
__device__ Pack<Value> read(const void* matrix, int64_t place) {
  return static_cast<const Pack<Value>*>(matrix)[place];
}

template <class Value>
__device__ void write(void* matrix, int64_t place, const Pack<Value>& pack) {
  static_cast<Pack<Value>*>(matrix)[place] = pack;
}

/// Sums are of the distances from this row, lest a large mean swamp the variance. Any ordinary row
/// will do, but the first is a corner, which padding makes an outlier.
__device__ int64_t pivot_row(const NormGrid& grid) { return grid.rows / 3; }

template <class Value>
__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    sum_moments(const __grid_constant__ NormGrid grid, const NormForward pass) {
  constexpr int size = Pack<Value>::size;
  const Column column(grid);
  const auto load = [&](int64_t row) { return read<Value>(pass.x, column.place(row)); };
  const Pack<Value> pivot = column.exists() ? load(pivot_row(grid)) : Pack<Value>{};
  float2 sums[size] = {};
  column.for_each_row</*backwards=*/true>(load, [&](int64_t /*row*/, const Pack<Value>& x) {
    for (int i = 0; i < size; ++i) {
      const float distance = static_cast<float>(x.values[i]) - static_cast<float>(pivot.values[i]);
      sums[i].x += distance;
      sums[i].y += distance * distance;
    }
  });
  column.store_sums(sums, pass.sums);
}

__device__ void set_coefficients(const NormForward& pass, int channel, float mean, float variance) {
  const float inverse_deviation = 1 / sqrtf(variance + pass.eps);
  pass.coefficients[channel] = {mean, pass.weight[channel] * inverse_deviation, pass.bias[channel],
                                inverse_deviation};
}

template <class Value>
__global__ void finish_moments(const NormGrid grid, const NormForward pass) {
  for_each_total(grid, pass.sums, [&](int channel, double2 total) {
    const auto count = static_cast<double>(grid.rows);
    const Value pivot =
        static_cast<const Value*>(pass.x)[(pivot_row(grid) * grid.channels) + channel];
    const double shift = total.x / count;
    const double spread = (total.y / count) - (shift * shift);
    // Not fmax, which would hide a NaN.
    const double variance = spread < 0 ? 0 : spread;
    const auto mean = static_cast<float>(static_cast<float>(pivot) + shift);
    set_coefficients(pass, channel, mean, static_cast<float>(variance));
    const auto unbiased = static_cast<float>(variance * count / (count - 1));
    pass.running_mean[channel] += pass.momentum * (mean - pass.running_mean[channel]);
    pass.running_var[channel] += pass.momentum * (unbiased - pass.running_var[channel]);
  });
}

__global__ void take_running_moments(const NormGrid grid, const NormForward pass) {
  const auto channel = static_cast<int>((blockIdx.x * block_threads) + threadIdx.x);
  if (channel >= grid.channels) return;
  set_coefficients(pass, channel, pass.running_mean[channel], pass.running_var[channel]);
}

/// The values of a thread's channels, in its registers.
template <class Entry, int size>
struct OfChannels {
  __device__ OfChannels(const Column& column, const Entry* table) {
    if (!column.exists()) return;
    for (int i = 0; i < size; ++i) of[i] = table[(column.pack() * size) + i];
  }
  Entry of[size] = {};
};

template <class Value>
__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    normalize(const __grid_constant__ NormGrid grid, const NormForward pass) {
  constexpr int size = Pack<Value>::size;
  struct Loaded {
    Pack<Value> x;
    Pack<Value> residual;
  };
  const Column column(grid);
  const OfChannels<Coefficients, size> norm(column, pass.coefficients);
  const auto load = [&](int64_t row) {
    Loaded loaded{read<Value>(pass.x, column.place(row)), {}};
    if (pass.residual != nullptr) loaded.residual = read<Value>(pass.residual, column.place(row));
    return loaded;
  };
  column.for_each_row</*backwards=*/false>(load, [&](int64_t row, const Loaded& in) {
    Pack<Value> y;
    unsigned passed = 0;
    for (int i = 0; i < size; ++i) {
      const float value =
          ((static_cast<float>(in.x.values[i]) - norm.of[i].mean) * norm.of[i].scale) +
          norm.of[i].bias + static_cast<float>(in.residual.values[i]);
      // A NaN passes, as in ATen.
      const bool is_cut = pass.relu && value <= 0;
      y.values[i] = static_cast<Value>(is_cut ? 0.0F : value);
      passed |= is_cut ? 0 : 1U << i;
    }
    write(pass.y, column.place(row), y);
    if (pass.passed != nullptr) pass.passed[column.byte(row)] = passed;
  });
}

/// What the backward kernels read of a row.
template <class Value>
struct Upstream {
  Pack<Value> dy;
  Pack<Value> x;
  unsigned passed;

  __device__ static Upstream load(const NormBackward& pass, const Column& column, int64_t row) {
    return {read<Value>(pass.dy, column.place(row)), read<Value>(pass.x, column.place(row)),
            pass.passed != nullptr ? pass.passed[column.byte(row)] : ~0U};
  }
  __device__ float gradient(int i) const {
    return (passed >> i & 1) != 0 ? static_cast<float>(dy.values[i]) : 0;
  }
};

template <class Value>
__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    sum_gradients(const __grid_constant__ NormGrid grid, const NormBackward pass) {
  constexpr int size = Pack<Value>::size;
  const Column column(grid);
  const OfChannels<Coefficients, size> norm(column, pass.coefficients);
  const auto load = [&](int64_t row) { return Upstream<Value>::load(pass, column, row); };
  float2 sums[size] = {};
  column.for_each_row</*backwards=*/true>(load, [&](int64_t /*row*/, const Upstream<Value>& in) {
    for (int i = 0; i < size; ++i) {
      sums[i].x += in.gradient(i);
      sums[i].y += in.gradient(i) * (static_cast<float>(in.x.values[i]) - norm.of[i].mean);
    }
  });
  column.store_sums(sums, pass.sums);
}

__global__ void finish_gradients(const NormGrid grid, const NormBackward pass) {
  for_each_total(grid, pass.sums, [&](int channel, double2 total) {
    const auto count = static_cast<double>(grid.rows);
    const double inverse_deviation = pass.coefficients[channel].inverse_deviation;
    pass.d_bias[channel] = static_cast<float>(total.x);
    pass.d_weight[channel] = static_cast<float>(total.y * inverse_deviation);
    pass.corrections[channel] = {
        static_cast<float>(total.x / count),
        static_cast<float>(total.y * inverse_deviation * inverse_deviation / count)};
  });
}

template <class Value>
__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    input_gradient(const __grid_constant__ NormGrid grid, const NormBackward pass) {
  constexpr int size = Pack<Value>::size;
  const Column column(grid);
  const OfChannels<Coefficients, size> norm(column, pass.coefficients);
  const OfChannels<Correction, size> correction(column, pass.corrections);
  const auto load = [&](int64_t row) { return Upstream<Value>::load(pass, column, row); };
  column.for_each_row</*backwards=*/false>(load, [&](int64_t row, const Upstream<Value>& in) {
    Pack<Value> dx;
    Pack<Value> cut;
    for (int i = 0; i < size; ++i) {
      const float centred = static_cast<float>(in.x.values[i]) - norm.of[i].mean;
      dx.values[i] = static_cast<Value>(
          (in.gradient(i) - correction.of[i].gradient_mean - (centred * correction.of[i].slope)) *
          norm.of[i].scale);
      cut.values[i] = static_cast<Value>(in.gradient(i));
    }
    write(pass.dx, column.place(row), dx);
    if (pass.cut != nullptr) write(pass.cut, column.place(row), cut);
  });
}

dim3 blocks_of(const NormGrid& grid) { return dim3(grid.strips, grid.groups); }

}  // namespace

NormGrid::NormGrid(detail::FloatType value_type, int64_t row_count, int channel_count,
                   int multiprocessors)
    : type(value_type), rows(row_count), channels(channel_count) {
  with_type(type, [&]<class Value>(Value) { packs = channels / Pack<Value>::size; });
  strip_packs = std::min<int>(std::bit_ceil<unsigned>(packs), most_strip_packs);
  strips = detail::divide_up(packs, strip_packs);
  const int64_t runs = detail::divide_up(rows, block_threads / strip_packs * rows_in_flight);
  // All blocks run at once, so that none starts when the others are done.
  groups = std::clamp<int64_t>(multiprocessors * blocks_per_multiprocessor / strips, 1, runs);
}

void launch(const NormGrid& grid, const NormForward& pass, cudaStream_t stream) {
  with_type(grid.type, [&]<class Value>(Value) {
    if (pass.training) {
      sum_moments<Value><<<blocks_of(grid), block_threads, 0, stream>>>(grid, pass);
      finish_moments<Value>
          <<<detail::divide_up(grid.channels, block_warps), block_threads, 0, stream>>>(grid, pass);
    } else {
      take_running_moments<<<detail::divide_up(grid.channels, block_threads), block_threads, 0,
                             stream>>>(grid, pass);
    }
    normalize<Value><<<blocks_of(grid), block_threads, 0, stream>>>(grid, pass);
  });
}

void launch(const NormGrid& grid, const NormBackward& pass, cudaStream_t stream) {
  with_type(grid.type, [&]<class Value>(Value) {
    sum_gradients<Value><<<blocks_of(grid), block_threads, 0, stream>>>(grid, pass);
    finish_gradients<<<detail::divide_up(grid.channels, block_warps), block_threads, 0, stream>>>(
        grid, pass);
    input_gradient<Value><<<blocks_of(grid), block_threads, 0, stream>>>(grid, pass);
  });
}

}  // namespace composer::cuda
