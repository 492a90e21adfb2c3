// The passes of BatchNorm over a matrix of pixels (rows) by channels, on one thread.
#pragma once

#include <cstdint>

namespace composer::kernels::detail {

/// Sums run in fp32 over this many rows only, and in fp64 beyond.
constexpr int64_t summed_rows = 16;

struct Rows {
  int64_t begin;
  int64_t end;
  int64_t channels;
  int64_t stride = channels;
};

/// Per channel, y = (x - mean) * scale + bias.
struct Normalization {
  const float* mean;
  const float* scale;
  const float* bias;
};

/// Two running sums for each channel.
struct Sums {
  double* first;
  double* second;
};

/// The gradient of the output, and how to tell where ReLU cut it off.
struct Upstream {
  const float* gradient;
  /// If set, the output shows where. The cut gradient is then stored in `cut_gradient`.
  const float* output = nullptr;
  float* cut_gradient = nullptr;
  /// With no residual the output is cheaper to compute again than to read.
  bool recompute_relu = false;
};

/// Per channel, dx = (g - gradient_mean - (x - mean) * slope) * scale.
struct Correction {
  const float* gradient_mean;
  const float* slope;
};

/// Adds up x and its square.
void sum_moments(Rows rows, const float* x, Sums sums);

/// `residual` may be null.
void normalize(Rows rows, const float* x, Normalization norm, const float* residual, bool relu,
               float* y);

/// Adds up the cut gradient g, and g * (x - mean).
void sum_gradients(Rows rows, const float* x, Normalization norm, Upstream upstream, Sums sums);

/// `upstream.output` must be null: pass the cut gradient that `sum_gradients` stored.
void input_gradient(Rows rows, const float* x, Normalization norm, Upstream upstream,
                    Correction correction, float* dx);

}  // namespace composer::kernels::detail
