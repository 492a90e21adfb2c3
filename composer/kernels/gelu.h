#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer::kernels {

/// at::gelu(input, "tanh"), which is also the reference and serves all but fp32 on a CPU.
COMPOSER_API at::Tensor gelu_tanh(const at::Tensor& input);

}  // namespace composer::kernels
