// The fused BatchNorm of `cuda_kernels`.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/batch_norm.h>

namespace composer::kernels::detail {

/// Whether there is a kernel for the device, type and channels of a 4-dimensional input.
bool has_gpu_batch_norm(const at::Tensor& input, const BatchNormArguments& arguments);

at::Tensor gpu_batch_norm(const at::Tensor& input, const BatchNormArguments& arguments);

}  // namespace composer::kernels::detail
