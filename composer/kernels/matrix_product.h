// MKL takes a slow route on processors that are not Intel's, and with a few rows on any.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer::kernels {

/// Whether `matrix_product` has a kernel of its own for these fp32 matrices on this CPU.
COMPOSER_API bool has_faster_product(const at::Tensor& left, const at::Tensor& right);

/// result = left x right + start, unseen by autograd. `result` is contiguous, and `start` is
/// undefined, one row, or `result` itself. at::addmm is the reference, and serves what we do not.
COMPOSER_API void matrix_product(const at::Tensor& left, const at::Tensor& right,
                                 const at::Tensor& start, at::Tensor& result);
/// Into a new matrix.
COMPOSER_API at::Tensor matrix_product(const at::Tensor& left, const at::Tensor& right,
                                       const at::Tensor& start = {});

/// Our kernel, even where MKL's is as fast. Each factor is an fp32 matrix on the CPU, not empty,
/// with contiguous rows or columns.
COMPOSER_API void simd_matrix_product(const at::Tensor& left, const at::Tensor& right,
                                      const at::Tensor& start, at::Tensor& result);

}  // namespace composer::kernels
