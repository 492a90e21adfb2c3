// A convolution's passes as products of 16 x 8 x 8 tiles on the tensor cores, which read the images
// straight from the cache. Nothing is added atomically. All pointers are the device's.
#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

namespace composer::cuda {

struct Images {
  float* data;
  int count;
  int channels;
  int height;
  int width;
  int image_stride;
  int channel_stride;
  int row_stride;
  int column_stride;
};

/// The filters are [output channels, size, size, input channels].
struct Convolution {
  Images input;
  /// Or its gradient.
  Images output;
  float* filters;
  /// May be null.
  float* bias;
  int size;
  int stride;
  int padding;
};

void launch_output(const Convolution& convolution, cudaStream_t stream);
/// Writes the gradient to `input`.
void launch_input_gradient(const Convolution& convolution, cudaStream_t stream);

/// Blocks take a tile of the channels and a group of the pixels. Their sums are then added up.
struct FilterGrid {
  FilterGrid(const Convolution& convolution, int multiprocessors);

  int input_tiles;
  int tiles;
  int groups;
  /// Of one block: those of each tap, and then the bias's.
  int sums;

  int64_t scratch_floats() const { return int64_t{tiles} * groups * sums; }
};

/// Writes the gradients to `filters` and `bias`.
void launch_parameter_gradients(const Convolution& convolution, const FilterGrid& grid,
                                float* scratch, cudaStream_t stream);

}  // namespace composer::cuda
