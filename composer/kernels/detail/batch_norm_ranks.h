// BatchNorm with the statistics of all ranks, in plain ATen operations.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/batch_norm.h>

namespace composer::kernels::detail {

using SumOverRanks = decltype(BatchNormArguments::sum_over_ranks);

/// Throws unless each channel has at least two values, on all ranks together.
void require_variance(double count);

/// Training only, and without the residual and ReLU. Differentiable once.
at::Tensor batch_norm_over_ranks(const at::Tensor& input, const BatchNormArguments& arguments);

}  // namespace composer::kernels::detail
