// Safetensors files, in memory.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <ATen/ATen.h>

#include <composer/checkpoint/detail/safetensors_format.h>

#include <tests/fuzz/memory_input.h>

namespace composer::fuzz {

inline std::string to_safetensors(const NamedTensors& tensors) {
  struct MemoryOutput : detail::Output {
    void write(std::string_view more) override { bytes += more; }
    void finish() override {}
    std::string bytes;
  } file;
  detail::write_safetensors_to(file, "fuzzed", tensors);
  return file.bytes;
}

inline NamedTensors from_safetensors(std::string_view bytes) {
  MemoryInput file(bytes);
  return detail::read_safetensors_from(file);
}

/// Compares the bits of contiguous tensors, so that NaN is equal to itself.
inline bool are_identical(const NamedTensors& some, const NamedTensors& others) {
  const auto bits = [](const at::Tensor& tensor) {
    return std::string_view(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
  };
  return std::ranges::equal(some, others, [&](const auto& a, const auto& b) {
    return a.first == b.first && a.second.dtype() == b.second.dtype() &&
           a.second.sizes() == b.second.sizes() && bits(a.second) == bits(b.second);
  });
}

}  // namespace composer::fuzz
