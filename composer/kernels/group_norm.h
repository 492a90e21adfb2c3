#pragma once

#include <cstdint>

#include <ATen/ATen.h>

namespace composer::kernels {

/// at::group_norm, whose channels-last backward pass on a CPU writes through a null pointer if the
/// input needs no gradient, as it does behind frozen layers.
inline at::Tensor group_norm(const at::Tensor& input, int64_t groups, const at::Tensor& weight,
                             const at::Tensor& bias, double eps) {
  const bool would_crash = input.is_cpu() && !input.requires_grad() && at::GradMode::is_enabled();
  // Not contiguous(), which keeps the strides of an image of one pixel.
  return at::group_norm(would_crash ? input.clone(at::MemoryFormat::Contiguous) : input, groups,
                        weight, bias, eps);
}

}  // namespace composer::kernels
