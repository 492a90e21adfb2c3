// The convolution of `cuda_kernels`.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/convolution.h>

namespace composer::kernels::detail {

/// Whether our kernels may take these fp32 tensors, which must be small and narrow.
bool has_gpu_convolution(const at::Tensor& input, const at::Tensor& weight,
                         const ConvolutionOptions& options);

at::Tensor gpu_convolution(const at::Tensor& input, const at::Tensor& weight,
                           const at::Tensor& bias, const ConvolutionOptions& options);

}  // namespace composer::kernels::detail
