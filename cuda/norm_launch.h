// BatchNorm's passes over a matrix of pixels (rows) by channels. Each direction is three kernels:
// blocks sum their rows, their sums become coefficients, and those are applied. Nothing is added
// atomically, so the bits are the same each time. All pointers are the device's.
#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include <composer/kernels/detail/packs.h>

namespace composer::cuda {

/// A block takes one strip of neighbouring channels, and every `groups`-th run of rows.
struct NormGrid {
  NormGrid(detail::FloatType value_type, int64_t row_count, int channel_count, int multiprocessors);

  detail::FloatType type;
  int64_t rows;
  int channels;
  /// The packs of a row, and of a strip's part of it.
  int packs;
  int strip_packs;
  int strips;
  int groups;

  int64_t sum_floats() const { return int64_t{2} * groups * channels; }
  int64_t passed_bytes() const { return rows * strips * strip_packs; }
};

/// y = (x - mean) * scale + bias.
struct Coefficients {
  float mean;
  float scale;
  float bias;
  float inverse_deviation;
};

/// dx = (g - gradient_mean - (x - mean) * slope) * scale.
struct Correction {
  float gradient_mean;
  float slope;
};

struct NormForward {
  const void* x;
  /// May be null.
  const void* residual;
  const float* weight;
  const float* bias;
  float* running_mean;
  float* running_var;
  bool training;
  bool relu;
  float momentum;
  float eps;
  /// Scratch.
  float* sums;
  Coefficients* coefficients;
  /// Unless null, gets a bit for each value that ReLU lets pass.
  uint8_t* passed;
  void* y;
};

struct NormBackward {
  const void* dy;
  const void* x;
  const Coefficients* coefficients;
  /// Null without ReLU.
  const uint8_t* passed;
  /// Scratch.
  float* sums;
  Correction* corrections;
  void* dx;
  float* d_weight;
  float* d_bias;
  /// Unless null, gets what ReLU leaves of `dy`.
  void* cut;
};

void launch(const NormGrid& grid, const NormForward& pass, cudaStream_t stream);
void launch(const NormGrid& grid, const NormBackward& pass, cudaStream_t stream);

}  // namespace composer::cuda
