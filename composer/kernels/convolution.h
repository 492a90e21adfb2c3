// Two-dimensional convolution. Winograd's method needs a quarter of the multiplications for 3 x 3,
// and oneDNN, which ATen calls, reorders the weights at every call and is slow at their gradient.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/kernels/batch_norm.h>

namespace composer::kernels {

struct ConvolutionOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;

  /// Along one axis.
  int64_t output_size(int64_t input, int64_t kernel_size) const {
    return ((input + (2 * padding) - (dilation * (kernel_size - 1)) - 1) / stride) + 1;
  }
};

/// at::conv2d, and then ReLU if asked. That is also the reference, and serves every case but fp32
/// with square channels-last weights, outputs in multiples of 16, no dilation and one group, where
/// the inputs are fewer than 16, or a multiple of it with a kernel of up to 3 x 3. On a GPU, ours
/// takes only small convolutions of up to 64 channels, if TF32 is allowed. `bias` may be undefined.
COMPOSER_API at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight,
                               const at::Tensor& bias, const ConvolutionOptions& options,
                               bool relu = false);

/// `batch_norm` of `conv2d`. In evaluation on a CPU, it is one pass where both are ours.
COMPOSER_API at::Tensor conv2d_batch_norm(const at::Tensor& input, const at::Tensor& weight,
                                          const at::Tensor& bias, const ConvolutionOptions& options,
                                          const BatchNormArguments& norm);

}  // namespace composer::kernels
