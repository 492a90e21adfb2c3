#pragma once

#include <span>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/kernels/optimizer_rules.h>

namespace composer::kernels {

/// Borrows tensors of one shape. The update writes to the value and the moments.
struct UpdateOperands {
  const at::Tensor* value;
  const at::Tensor* gradient;
  std::span<const at::Tensor> moments;
};

/// Whether the tensors are fp32, on the CPU, and dense in one layout.
COMPOSER_API bool can_fuse(const UpdateOperands& operands);

/// Updates all that `can_fuse` in a single pass over memory, and the rest by `reference_update`.
/// The result does not depend on the number of threads. Autograd must be off.
COMPOSER_API void fused_update(const UpdateRule& rule, std::span<const UpdateOperands> operands);

/// The same in plain ATen, for any device, type and layout.
COMPOSER_API void reference_update(const UpdateRule& rule,
                                   std::span<const UpdateOperands> operands);

}  // namespace composer::kernels
