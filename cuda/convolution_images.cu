// The output and the input's gradient. In both, each pixel gathers a window of other images.
#include <composer/base/detail/divide_up.h>
#include <composer/cuda/convolution_tiles.h>

namespace composer::cuda {
namespace {

constexpr int block_threads = 256;
/// A warp makes 32 pixels, of which a lane reads and writes four.
constexpr int lane_pixels = 4;
/// Of the channels that a block reads times those that it writes, whose filters it keeps.
constexpr int most_tile_pairs = 4;

/// Along either axis, tap `t` of place `p` reads (p * step + t * direction + offset) / divisor,
/// if that is whole.
struct Window {
  int step;
  int direction;
  int offset;
  /// 1 if the divisor is 2, and 0 if it is 1.
  int halves;

  __device__ int start(int place) const { return ((place * step) + offset) >> halves; }
  /// How far from the start a tap reads.
  __device__ int distance(int tap) const { return direction * (tap >> halves); }
  __device__ bool reads(int place, int tap, int length) const {
    return (((place * step) + offset + tap) & halves) == 0 &&
           is_within(start(place) + distance(tap), length);
  }
};

struct Gather {
  Images from;
  Images to;
  Pixels pixels;
  Window window;
  const float* filters;
  int from_stride;
  int tap_stride;
  int to_stride;
  const float* bias;

  __host__ __device__ int from_tiles() const {
    return (from.channels + tile_channels - 1) / tile_channels;
  }
};

/// Lays the block's filters out as the warps' `b`: [tiles read, taps, products, lanes], where a
/// product makes 8 channels.
template <int taps, int products, int width>
__device__ void stage_filters(const Gather& pass, int first_channel, Floats<4>* staged) {
  const Lane lane;
  for (int i = threadIdx.x; i < pass.from_tiles() * taps * products * warp_threads;
       i += block_threads) {
    const int product = i / warp_threads % products;
    const int step = i / warp_threads / products;
    const int to = first_channel + (product / 2 * tile_channels) + (lane.group / 2 * 4) +
                   (product % 2 * 2) + (lane.group % 2);
    const int from = (step / taps * tile_channels) + (width * lane.member);
    const float* const first = pass.filters + (to * pass.to_stride) +
                               (step % taps * pass.tap_stride) + (from * pass.from_stride);
    Floats<4> weights{};
    if (width == 4 && pass.from_stride == 1) {
      weights = *reinterpret_cast<const Floats<4>*>(first);
    } else {
      for (int j = 0; j < width; ++j) {
        if (from + j < pass.from.channels) weights.of[j] = first[j * pass.from_stride];
      }
    }
    staged[i] = rounded_to_tf32(weights);
  }
  __syncthreads();
}

/// What a lane reads for one pixel.
template <int size>
struct Source {
  Source() = default;
  __device__ Source(const Gather& pass, int index, int channel) {
    const Pixel pixel = pass.pixels[index];
    const Window& window = pass.window;
    offset = offset_of(pass.from,
                       {pixel.image, window.start(pixel.row), window.start(pixel.column)}, channel);
    unsigned columns = 0;
    for (int i = 0; i < size; ++i) columns |= window.reads(pixel.column, i, pass.from.width) << i;
    for (int i = 0; i < size && index < pass.pixels.count; ++i) {
      if (window.reads(pixel.row, i, pass.from.height)) taps |= columns << (i * size);
    }
  }

  int offset = 0;
  /// A bit for each that falls on the image.
  unsigned taps = 0;
};

template <int size, bool whole_tiles, int to_tiles>
__global__ void __launch_bounds__(block_threads, 2) gather(const __grid_constant__ Gather pass) {
  constexpr int taps = size * size;
  constexpr int products = 2 * to_tiles;
  // The channels of a pixel that a lane reads.
  constexpr int width = whole_tiles ? 4 : 1;
  extern __shared__ Floats<4> staged[];
  const auto first_channel = static_cast<int>(blockIdx.y * to_tiles * tile_channels);
  stage_filters<taps, products, width>(pass, first_channel, staged);

  const Lane lane;
  const auto first_pixel = static_cast<int>(
      (blockIdx.x * block_threads) + (threadIdx.x / warp_threads * warp_threads) + lane.group);
  const auto index_of = [&](int i) { return first_pixel + (8 * i); };
  Source<size> sources[lane_pixels];
  for (int i = 0; i < lane_pixels; ++i) sources[i] = {pass, index_of(i), width * lane.member};

  Floats<4> sums[lane_pixels / 2][products] = {};
  for (int tile = 0; tile < (whole_tiles ? pass.from_tiles() : 1); ++tile) {
#pragma unroll
    for (int tap = 0; tap < taps; ++tap) {
      const Pixel shift{0, pass.window.distance(tap / size), pass.window.distance(tap % size)};
      const int offset = offset_of(pass.from, shift, tile * tile_channels);
      Floats<4> x[lane_pixels] = {};
      for (int i = 0; i < lane_pixels; ++i) {
        const bool exists = (sources[i].taps & (1U << tap)) != 0;
        const Floats<width> values = rounded_to_tf32(
            read<width, whole_tiles>(pass.from, sources[i].offset + offset, lane.member, exists));
        for (int j = 0; j < width; ++j) x[i].of[j] = values.of[j];
      }
      for (int product = 0; product < products; ++product) {
        const Floats<4> w = staged[(((((tile * taps) + tap) * products) + product) * warp_threads) +
                                   (threadIdx.x % warp_threads)];
        for (int i = 0; i < lane_pixels; i += 2) {
          for (int j = 0; j < width; j += 2) {
            add_product(sums[i / 2][product],
                        {x[i].of[j], x[i + 1].of[j], x[i].of[j + 1], x[i + 1].of[j + 1]},
                        {w.of[j], w.of[j + 1]});
          }
        }
      }
    }
  }

  for (int tile = 0; tile < to_tiles; ++tile) {
    const int channel = first_channel + (tile * tile_channels) + (4 * lane.member);
    Floats<4> bias{};
    for (int j = 0; j < 4 && pass.bias != nullptr; ++j) bias.of[j] = pass.bias[channel + j];
    for (int i = 0; i < lane_pixels; ++i) {
      if (index_of(i) >= pass.pixels.count) continue;
      Floats<4> y = bias;
      for (int j = 0; j < 4; ++j)
        y.of[j] += sums[i / 2][(2 * tile) + (j / 2)].of[(i % 2 * 2) + (j % 2)];
      *reinterpret_cast<Floats<4>*>(pass.to.data + (index_of(i) * pass.to.channels) + channel) = y;
    }
  }
}

void launch(const Gather& pass, int filter_size, cudaStream_t stream) {
  const int all_tiles = pass.to.channels / tile_channels;
  // Two at once read the images half as often.
  const int tiles = all_tiles % 2 == 0 && 2 * pass.from_tiles() <= most_tile_pairs ? 2 : 1;
  const dim3 blocks(detail::divide_up(pass.pixels.count, block_threads), all_tiles / tiles);
  const size_t shared = sizeof(float) * filter_size * filter_size * pass.from_tiles() * tiles *
                        tile_channels * tile_channels;
  with_shape(filter_size, pass.from, [&](auto size, auto whole_tiles) {
    const auto kernel = tiles == 2 ? gather<size, whole_tiles, 2> : gather<size, whole_tiles, 1>;
    kernel<<<blocks, block_threads, shared, stream>>>(pass);
  });
}

}  // namespace

void launch_output(const Convolution& convolution, cudaStream_t stream) {
  const auto& [x, y, filters, bias, size, stride, padding] = convolution;
  launch({.from = x,
          .to = y,
          .pixels = Pixels(y),
          .window = {.step = stride, .direction = 1, .offset = -padding, .halves = 0},
          .filters = filters,
          .from_stride = 1,
          .tap_stride = x.channels,
          .to_stride = size * size * x.channels,
          .bias = bias},
         size, stream);
}

void launch_input_gradient(const Convolution& convolution, cudaStream_t stream) {
  const auto& [dx, dy, filters, bias, size, stride, padding] = convolution;
  launch({.from = dy,
          .to = dx,
          .pixels = Pixels(dx),
          .window = {.step = 1, .direction = -1, .offset = padding, .halves = stride - 1},
          .filters = filters,
          .from_stride = size * size * dx.channels,
          .tap_stride = dx.channels,
          .to_stride = 1,
          .bias = nullptr},
         size, stream);
}

}  // namespace composer::cuda
