// Two-dimensional convolution. Winograd's method needs a quarter of the multiplications for 3 x 3,
// and oneDNN, which ATen calls, reorders the weights at every call and is slow at their gradient.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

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

/// at::conv2d, which is also the reference and serves every case but fp32 with square
/// channels-last weights of up to 3 x 3, channels in multiples of 16, no dilation and one group. On
/// a GPU, ours takes only small convolutions of up to 64 channels, if TF32 is allowed and
/// `cuda_kernels` is set. `bias` may be undefined.
COMPOSER_API at::Tensor conv2d(const at::Tensor& input, const at::Tensor& weight,
                               const at::Tensor& bias, const ConvolutionOptions& options);

}  // namespace composer::kernels
