#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/ops/empty.h>

namespace composer::cuda {

/// Null for an undefined tensor.
template <class Value = void>
Value* pointer(const at::Tensor& x) {
  return x.defined() ? static_cast<Value*>(x.data_ptr()) : nullptr;
}

inline at::Tensor channels_last(at::IntArrayRef sizes, const at::Tensor& like) {
  return at::empty(sizes, like.options(), at::MemoryFormat::ChannelsLast);
}

inline at::Tensor floats(int64_t count, const at::Tensor& beside) {
  return at::empty({count}, beside.options().dtype(at::kFloat));
}

inline int multiprocessors(const at::Tensor& x) {
  return at::cuda::getDeviceProperties(x.device().index())->multiProcessorCount;
}

}  // namespace composer::cuda
