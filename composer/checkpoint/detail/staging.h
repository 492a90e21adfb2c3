#pragma once

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>

namespace composer::detail {

/// Room on the CPU for values on their way from or to a file. `memory_limit` does not count it, so
/// a run that fits can also resume; and it goes back to the system, as training will not reuse it.
inline at::Tensor staging_tensor(at::IntArrayRef shape, at::ScalarType type) {
  return at::Tensor(at::detail::empty_generic(shape, c10::GetDefaultCPUAllocator(),
                                              c10::DispatchKeySet(c10::DispatchKey::CPU), type,
                                              std::nullopt));
}

}  // namespace composer::detail
