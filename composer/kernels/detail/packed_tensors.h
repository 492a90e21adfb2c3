// Which tensors the CUDA kernels can move in packs.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/kernels/detail/packs.h>

namespace composer::detail {

inline bool has_float_type(const at::Tensor& x) {
  const at::ScalarType type = x.scalar_type();
  return type == at::kFloat || type == at::kBFloat16 || type == at::kHalf;
}

inline FloatType float_type(const at::Tensor& x) {
  if (x.scalar_type() == at::kFloat) return FloatType::fp32;
  return x.scalar_type() == at::kHalf ? FloatType::fp16 : FloatType::bf16;
}

inline bool fills_packs(const at::Tensor& x, int64_t dimension) {
  return x.size(dimension) * x.element_size() % pack_bytes == 0;
}

/// `x` itself if it is channels-last and starts at a pack, and otherwise a copy that is.
inline at::Tensor packed(const at::Tensor& x) {
  constexpr auto format = at::MemoryFormat::ChannelsLast;
  const bool aligned = reinterpret_cast<uintptr_t>(x.const_data_ptr()) % pack_bytes == 0;
  return aligned && x.is_contiguous(format) ? x : x.clone(format);
}

}  // namespace composer::detail
