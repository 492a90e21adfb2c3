#pragma once

#include <cstdint>
#include <optional>

#include <ATen/ATen.h>

namespace composer::kernels {

/// The least or the greatest id, if that is not in [begin, end). Ids on an accelerator are not
/// read, since that would wait for it.
inline std::optional<int64_t> id_outside(const at::Tensor& ids, int64_t begin, int64_t end) {
  if (!ids.is_cpu() || ids.numel() == 0) return std::nullopt;
  const auto [least, greatest] = at::aminmax(ids);
  if (const auto id = least.item<int64_t>(); id < begin) return id;
  if (const auto id = greatest.item<int64_t>(); id >= end) return id;
  return std::nullopt;
}

inline std::optional<int64_t> id_outside(const at::Tensor& ids, int64_t count) {
  return id_outside(ids, 0, count);
}

}  // namespace composer::kernels
