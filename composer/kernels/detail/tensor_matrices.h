#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/detail/small_product.h>

namespace composer::kernels::detail {

/// A vector stands for each row. Null if `x` is undefined.
inline Matrix<const float> source_matrix(const at::Tensor& x) {
  if (!x.defined()) return {};
  return {x.const_data_ptr<float>(), x.dim() == 2 ? x.stride(0) : 0, x.stride(-1)};
}

inline Matrix<float> target_matrix(const at::Tensor& x) {
  return {x.mutable_data_ptr<float>(), x.stride(0), x.stride(1)};
}

}  // namespace composer::kernels::detail
