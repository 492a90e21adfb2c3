// How the stock layers call their kernels, alone or with the layers that follow them.
#pragma once

#include <composer/nn/layers.h>

namespace composer::nn::detail {

/// What follows a BatchNorm, in this order.
struct AfterNorm {
  /// Added, if defined.
  at::Tensor residual;
  bool relu = false;
  const Pool2d* pool = nullptr;
};

at::Tensor convolve(const Conv2d& layer, const at::Tensor& input, const at::Tensor& filters,
                    bool relu = false);

at::Tensor normalize(const BatchNorm& norm, const at::Tensor& input, const AfterNorm& after = {});

at::Tensor convolve_and_normalize(const Conv2d& layer, const BatchNorm& norm,
                                  const at::Tensor& input, const AfterNorm& after);

}  // namespace composer::nn::detail
