// BatchNorm, a residual add and ReLU on a GPU. An activation is aligned and channels-last, and has
// at least one value. Its type is fp32, bf16 or fp16, and its channels fill whole packs.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/batch_norm.h>

namespace composer::detail {

/// What the backward pass needs beside the input. Their layout is the kernels' own affair.
struct NormMemo {
  at::Tensor coefficients;
  /// Where ReLU let a value pass. Undefined if there is none, or out of training.
  at::Tensor passed;
};

struct Normalized {
  at::Tensor output;
  NormMemo memo;
};

struct NormGradients {
  at::Tensor input;
  at::Tensor weight;
  at::Tensor bias;
  /// Undefined without a residual.
  at::Tensor residual;
};

/// Both queue their work on the current stream.
struct NormKernels {
  /// The statistics are this rank's own.
  Normalized (*forward)(const at::Tensor& input,
                        const kernels::BatchNormArguments& arguments) = nullptr;
  NormGradients (*backward)(const at::Tensor& gradient, const at::Tensor& input,
                            const NormMemo& memo, bool has_residual) = nullptr;
};

}  // namespace composer::detail
