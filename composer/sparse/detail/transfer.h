#pragma once

#include <ATen/ATen.h>
#include <ATen/DeviceAccelerator.h>

#include <composer/base/error.h>

namespace composer::detail {

/// Does not wait for a copy to an accelerator.
inline at::Tensor moved(const at::Tensor& data, at::Device device) {
  if (data.device() == device) return data;
  return data.to(device, data.scalar_type(), /*non_blocking=*/!device.is_cpu());
}

/// A tensor that is on an accelerator stays as it is.
inline at::Tensor pinned(const at::Tensor& data) {
  if (!data.is_cpu()) return data;
  if (at::accelerator::deviceCount() == 0) {
    throw Error("pinned memory is for copies to an accelerator, and there is none; do not pin");
  }
  return data.pin_memory();
}

}  // namespace composer::detail
