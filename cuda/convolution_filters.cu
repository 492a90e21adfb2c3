// The gradients of the filters and the bias, which are sums over all pixels.
#include <algorithm>

#include <composer/base/detail/divide_up.h>
#include <composer/cuda/convolution_tiles.h>

namespace composer::cuda {
namespace {

/// A warp takes one row of the filters. The warps of a team take all rows, for the same pixels.
constexpr int block_warps = 12;
constexpr int block_threads = block_warps * warp_threads;
constexpr int blocks_per_multiprocessor = 2;
constexpr int step_pixels = 8;
constexpr int tap_sums = tile_channels * tile_channels;
constexpr int adding_warps = 8;

struct FilterPass {
  Convolution convolution;
  FilterGrid grid;
  Pixels pixels;
  /// [tiles, groups, sums]
  float* scratch;

  __device__ int first_input() const { return blockIdx.y % grid.input_tiles * tile_channels; }
  __device__ int first_output() const { return blockIdx.y / grid.input_tiles * tile_channels; }
  __device__ float* sums_of(int group) const {
    return scratch + (((blockIdx.y * grid.groups) + group) * grid.sums);
  }
};

template <int size, bool whole_tiles>
__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    sum_groups(const __grid_constant__ FilterPass pass) {
  constexpr int teams = block_warps / size;
  constexpr int filter_sums = size * size * tap_sums;
  const Convolution& convolution = pass.convolution;
  const Images& images = convolution.input;
  const Lane lane;
  const int first_input = pass.first_input() + (2 * lane.group);
  const int first_output = pass.first_output() + (2 * lane.group);
  const auto team = static_cast<int>(threadIdx.x / warp_threads / size);
  const auto filter_row = static_cast<int>(threadIdx.x / warp_threads % size);
  const int steps = (pass.pixels.count + step_pixels - 1) / step_pixels;
  const int share = (steps + pass.grid.groups - 1) / pass.grid.groups;
  const auto first_step = static_cast<int>(blockIdx.x) * share;

  // For each tap of the row, the even and the odd input channels.
  Floats<4> sums[size][2] = {};
  Floats<2> bias{};
#pragma unroll 2
  for (int step = first_step + team; step < min(steps, first_step + share); step += teams) {
    Floats<2> dy[2];
    Floats<2> x[2][size];
    for (int i = 0; i < 2; ++i) {
      const int index = (step * step_pixels) + lane.member + (4 * i);
      const bool exists = index < pass.pixels.count;
      dy[i] =
          read<2, true>(convolution.output, (index * convolution.output.channels) + first_output,
                        first_output, exists);
      Pixel pixel = pass.pixels[index];
      pixel.row = (pixel.row * convolution.stride) + filter_row - convolution.padding;
      pixel.column = (pixel.column * convolution.stride) - convolution.padding;
      const int offset = offset_of(images, pixel, first_input);
      const bool has_row = exists && is_within(pixel.row, images.height);
      for (int tap = 0; tap < size; ++tap) {
        x[i][tap] = read<2, whole_tiles>(images, offset + (tap * images.column_stride), first_input,
                                         has_row && is_within(pixel.column + tap, images.width));
      }
    }
    for (int j = 0; j < 2; ++j) bias.of[j] += dy[0].of[j] + dy[1].of[j];
    const auto a = rounded_to_tf32<4>({dy[0].of[0], dy[0].of[1], dy[1].of[0], dy[1].of[1]});
    for (int tap = 0; tap < size; ++tap) {
      for (int j = 0; j < 2; ++j) {
        add_product(sums[tap][j], a, rounded_to_tf32<2>({x[0][tap].of[j], x[1][tap].of[j]}));
      }
    }
  }

  __shared__ alignas(Floats<4>) float of_teams[teams][filter_sums + tile_channels];
  for (int k = 0; k < 2; ++k) {
    const int output = (2 * lane.group) + k;
    for (int tap = 0; tap < size; ++tap) {
      const auto& [even, odd] = sums[tap];
      const int place =
          (((filter_row * size) + tap) * tap_sums) + (output * tile_channels) + (4 * lane.member);
      reinterpret_cast<Floats<4>&>(of_teams[team][place]) = {
          even.of[2 * k], odd.of[2 * k], even.of[(2 * k) + 1], odd.of[(2 * k) + 1]};
    }
    for (const int other : {1, 2}) bias.of[k] += __shfl_xor_sync(~0U, bias.of[k], other);
    if (filter_row == 0 && lane.member == 0) of_teams[team][filter_sums + output] = bias.of[k];
  }
  __syncthreads();
  for (int i = threadIdx.x; i < filter_sums + tile_channels; i += block_threads) {
    float sum = 0;
    for (const auto& of_team : of_teams) sum += of_team[i];
    pass.sums_of(blockIdx.x)[i] = sum;
  }
}

/// A block adds up 32 of the sums.
__global__ void add_groups(const __grid_constant__ FilterPass pass) {
  __shared__ float of_warps[adding_warps][warp_threads];
  const auto index = static_cast<int>((blockIdx.x * warp_threads) + threadIdx.x);
  const bool exists = index < pass.grid.sums;
  float own = 0;
#pragma unroll 8
  for (int group = threadIdx.y; group < (exists ? pass.grid.groups : 0); group += adding_warps) {
    own += pass.sums_of(group)[index];
  }
  of_warps[threadIdx.y][threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.y != 0 || !exists) return;
  float sum = 0;
  for (const auto& of_warp : of_warps) sum += of_warp[threadIdx.x];

  const Convolution& convolution = pass.convolution;
  const int taps = convolution.size * convolution.size;
  const int tap = index / tap_sums;
  const int input = pass.first_input() + (index % tile_channels);
  const int output = pass.first_output() + (index % tap_sums / tile_channels);
  if (tap == taps) {
    if (pass.first_input() == 0)
      convolution.bias[pass.first_output() + (index % tile_channels)] = sum;
  } else if (input < convolution.input.channels) {
    convolution.filters[(((output * taps) + tap) * convolution.input.channels) + input] = sum;
  }
}

}  // namespace

FilterGrid::FilterGrid(const Convolution& convolution, int multiprocessors)
    : input_tiles(detail::divide_up(convolution.input.channels, tile_channels)),
      tiles(input_tiles * convolution.output.channels / tile_channels),
      groups(std::clamp<int>(
          multiprocessors * blocks_per_multiprocessor / tiles, 1,
          detail::divide_up(Pixels(convolution.output).count, block_warps * step_pixels))),
      sums((convolution.size * convolution.size * tap_sums) + tile_channels) {}

void launch_parameter_gradients(const Convolution& convolution, const FilterGrid& grid,
                                float* scratch, cudaStream_t stream) {
  const FilterPass pass{convolution, grid, Pixels(convolution.output), scratch};
  with_shape(convolution.size, convolution.input, [&](auto size, auto whole_tiles) {
    sum_groups<size, whole_tiles>
        <<<dim3(grid.groups, grid.tiles), block_threads, 0, stream>>>(pass);
  });
  const dim3 blocks(detail::divide_up(grid.sums, warp_threads), grid.tiles);
  add_groups<<<blocks, dim3(warp_threads, adding_warps), 0, stream>>>(pass);
}

}  // namespace composer::cuda
