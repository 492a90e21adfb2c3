// Convolution of fewer channels than fill a panel, as in a network's first layer. A line of a
// window is one run of floats, so the products read the image where it lies.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/convolution.h>
#include <composer/kernels/detail/finish.h>

namespace composer::kernels::detail::direct {

// `x` has any layout. The others are channels-last, with outputs in multiples of `panel_width`.

void compute_output(const at::Tensor& x, const at::Tensor& weight,
                    const ConvolutionOptions& options, const Finish& finish, const at::Tensor& y);

at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& dy, int64_t kernel_size,
                           const ConvolutionOptions& options);

}  // namespace composer::kernels::detail::direct
