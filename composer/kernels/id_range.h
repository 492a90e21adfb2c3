#pragma once

#include <cstdint>
#include <optional>

#include <ATen/ATen.h>

namespace composer::kernels {

/// The least or the greatest id, if that is not in [0, count). Ids on an accelerator are not read,
/// since that would wait for it.
inline std::optional<int64_t> id_outside(const at::Tensor& ids, int64_t count) {
  if (!ids.is_cpu() || ids.numel() == 0) return std::nullopt;
  const auto [least, greatest] = at::aminmax(ids);
  if (const auto id = least.item<int64_t>(); id < 0) return id;
  if (const auto id = greatest.item<int64_t>(); id >= count) return id;
  return std::nullopt;
}

}  // namespace composer::kernels
