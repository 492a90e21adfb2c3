#pragma once

#include <ATen/ATen.h>

namespace composer::detail {

/// As `to`, but the host does not wait for a copy to a GPU, and may change the source at once.
inline at::Tensor upload(const at::Tensor& values, at::Device device) {
  if (values.device() == device) return values;
  if (!values.is_cpu()) return values.to(device);
  // LibTorch does not reuse pinned memory before the copies from it have ended.
  const at::Tensor pinned = at::empty(values.sizes(), values.options().pinned_memory(true));
  return pinned.copy_(values).to(device, values.scalar_type(), /*non_blocking=*/true);
}

}  // namespace composer::detail
