// Small, narrow convolutions on a GPU, in TF32. cuDNN's tiles are made for wide ones.
#pragma once

#include <cstdint>
#include <utility>

#include <ATen/core/Tensor.h>

#include <composer/kernels/convolution.h>

namespace composer::detail {

/// All tensors are fp32, and their channels are whole tiles, aligned and channels-last. But an
/// input may also have few channels, in any dense layout. Filters are 1 x 1 or 3 x 3, the stride is
/// 1 or 2, and no offset needs more than 31 bits. Work is queued on the current stream.
struct ConvolutionKernels {
  /// The first with TF32.
  static constexpr int least_architecture = 80;
  static constexpr int64_t few_channels = 4;
  static constexpr int64_t tile_channels = 16;
  static constexpr int64_t most_channels = 64;

  /// `bias` may be undefined.
  at::Tensor (*output)(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                       const kernels::ConvolutionOptions& options) = nullptr;
  /// Only for whole tiles.
  at::Tensor (*input_gradient)(const at::Tensor& gradient, const at::Tensor& input,
                               const at::Tensor& weight,
                               const kernels::ConvolutionOptions& options) = nullptr;
  /// Those of the weight and of a bias.
  std::pair<at::Tensor, at::Tensor> (*parameter_gradients)(
      const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& weight,
      const kernels::ConvolutionOptions& options) = nullptr;
};

}  // namespace composer::detail
