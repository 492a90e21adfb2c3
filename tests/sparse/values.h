#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/checkpoint/safetensors.h>

namespace composer::test {

using Integers = std::vector<int64_t>;

inline at::Tensor longs(const Integers& values) { return at::tensor(values); }

inline Integers integers(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.to(at::kLong).contiguous();
  const auto* const first = flat.const_data_ptr<int64_t>();
  return {first, first + flat.numel()};
}

/// From TorchRec, by scripts/record/keyed_tensors.py.
inline at::Tensor recorded(const std::string& name) {
  return read_safetensors("tests/sparse/recorded.safetensors").at(name);
}

}  // namespace composer::test
