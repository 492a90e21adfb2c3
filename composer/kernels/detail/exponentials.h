// The loops that spend their time in exp, over contiguous floats, on this thread.
#pragma once

#include <cstdint>
#include <span>

namespace composer::kernels::detail {

struct RowTarget {
  int64_t label;
  float weight;
  float smoothing;
};

struct RowScore {
  float cross_entropy;
  int64_t likeliest;
};

/// Scores one row of logits, and overwrites it: with `differentiate`, by the gradient of the
/// weighted cross-entropy.
RowScore score_row(std::span<float> logits, RowTarget target, bool differentiate);

/// GELU by its tanh approximation.
void gelu_values(std::span<const float> input, float* output);
void gelu_gradients(std::span<const float> input, const float* output_gradient, float* gradient);

}  // namespace composer::kernels::detail
