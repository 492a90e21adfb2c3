// The passes of convolution_passes.h on tensors, which are channels-last, and on all threads.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/kernels/convolution.h>
#include <composer/kernels/detail/finish.h>

namespace composer::kernels::detail::blocked {

constexpr int64_t largest_kernel = 3;

/// Without Winograd's method, kernels above 1 x 1 beat ATen only at the gradient of the weights.
bool has_all_passes(const at::Tensor& y, int64_t kernel_size, const ConvolutionOptions& options);

void compute_output(const at::Tensor& x, const at::Tensor& weight,
                    const ConvolutionOptions& options, const Finish& finish, const at::Tensor& y);

at::Tensor input_gradient(const at::Tensor& x, const at::Tensor& dy, const at::Tensor& weight,
                          const ConvolutionOptions& options);

at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& dy, int64_t kernel_size,
                           const ConvolutionOptions& options);

}  // namespace composer::kernels::detail::blocked
