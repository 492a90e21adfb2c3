#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/detail/windows.h>

namespace composer::kernels::detail {

inline constexpr auto channels_last = at::MemoryFormat::ChannelsLast;

/// The passes write only to tensors that their caller has just made. Null if undefined.
inline float* floats_of(const at::Tensor& x) {
  return x.defined() ? const_cast<float*>(x.const_data_ptr<float>()) : nullptr;
}

/// `x` is channels-last.
inline Images images_of(const at::Tensor& x) {
  return {floats_of(x), x.size(0), x.size(2), x.size(3), x.size(1)};
}

}  // namespace composer::kernels::detail
