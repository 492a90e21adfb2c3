// A BatchNorm keeps its input for the backward pass, and the convolution after it would keep its
// output. That is a sixth of a ResNet's activations, and one pass makes it again.
#pragma once

#include <functional>
#include <memory>

#include <ATen/core/Tensor.h>

namespace composer::kernels::detail {

/// Gives the values, without their history. While anyone holds it, its source is not overwritten.
using Remake = std::shared_ptr<const std::function<at::Tensor()>>;

/// Null unless `y` is the unchanged output of a fused BatchNorm that offers one.
Remake remake_of(const at::Tensor& y);

}  // namespace composer::kernels::detail
