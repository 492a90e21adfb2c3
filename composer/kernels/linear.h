// At small batches a BLAS spends as long packing the weights and passing them between cores as
// multiplying. There this reads them in place, and each thread keeps the same rows in every pass.
// Other sizes go to `matrix_product`.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer::kernels {

/// at::linear, which is also the reference and serves every case but fp32 on a CPU.
/// `bias` may be undefined.
COMPOSER_API at::Tensor linear(const at::Tensor& input, const at::Tensor& weight,
                               const at::Tensor& bias);

}  // namespace composer::kernels
