#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/kernels/linear_cross_entropy.h>

namespace composer::kernels::detail {

/// Some rows' targets, and where their scores go.
struct Chunk {
  WeightedLabels targets;
  /// On a GPU the logits may have more columns, whose values and gradients mean nothing.
  int64_t classes;
  at::Tensor each;
  at::Tensor likeliest;
};

/// Fills the chunk's scores, and may overwrite the logits: with `differentiate`, by their gradient.
void score_chunk(const at::Tensor& logits, const Chunk& chunk, bool differentiate);

}  // namespace composer::kernels::detail
