#pragma once

#include <ATen/ATen.h>
#include <ATen/DeviceAccelerator.h>

#include <composer/base/error.h>

namespace composer::detail {

/// A tensor that is undefined or on an accelerator stays as it is.
inline at::Tensor pinned(const at::Tensor& data) {
  if (!data.defined() || !data.is_cpu()) return data;
  if (at::accelerator::deviceCount() == 0) {
    throw Error("pinned memory is for copies to an accelerator, and there is none; do not pin");
  }
  return data.pin_memory();
}

}  // namespace composer::detail
