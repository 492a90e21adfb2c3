#pragma once

#include <cstdint>
#include <string_view>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/kernels/id_range.h>

namespace composer::detail {

/// As a contiguous int64 vector on the CPU. Throws Error unless each names one of `count` items.
inline at::Tensor plain_indices(const at::Tensor& indices, int64_t count, std::string_view item) {
  if (indices.dim() != 1 || !at::isIntegralType(indices.scalar_type(), /*includeBool=*/false)) {
    throw Error("{}s are selected by a vector of integers, not {} of {}; of a mask, take nonzero()",
                item, indices.sizes(), at::toString(indices.scalar_type()));
  }
  at::Tensor plain = indices.to(at::kCPU, at::kLong).contiguous();
  if (const auto stray = kernels::id_outside(plain, count)) {
    throw Error("cannot take {} {} out of {}", item, *stray, count);
  }
  return plain;
}

}  // namespace composer::detail
