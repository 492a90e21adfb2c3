// Types and shapes as safetensors files and manifests spell them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include <c10/core/ScalarType.h>

namespace composer::detail {

struct Dtype {
  std::string_view name;
  c10::ScalarType type;
};

/// In the order that tensors are written. The widest come first, so that a reader that maps the
/// file finds every tensor aligned.
inline constexpr auto dtypes = std::to_array<Dtype>({
    {"U64", c10::kUInt64},
    {"I64", c10::kLong},
    {"F64", c10::kDouble},
    {"C64", c10::kComplexFloat},
    {"F32", c10::kFloat},
    {"U32", c10::kUInt32},
    {"I32", c10::kInt},
    {"BF16", c10::kBFloat16},
    {"F16", c10::kHalf},
    {"U16", c10::kUInt16},
    {"I16", c10::kShort},
    {"F8_E4M3", c10::kFloat8_e4m3fn},
    {"F8_E5M2", c10::kFloat8_e5m2},
    {"I8", c10::kChar},
    {"U8", c10::kByte},
    {"BOOL", c10::kBool},
});

/// Null if there is none.
inline const Dtype* find_dtype(std::string_view name) {
  const auto* found = std::ranges::find(dtypes, name, &Dtype::name);
  return found == dtypes.end() ? nullptr : found;
}
inline const Dtype* find_dtype(c10::ScalarType type) {
  const auto* found = std::ranges::find(dtypes, type, &Dtype::type);
  return found == dtypes.end() ? nullptr : found;
}

/// Unset if a tensor of these sizes, none negative, cannot exist.
inline std::optional<int64_t> count_bytes(std::span<const int64_t> shape, c10::ScalarType type) {
  // The strides of an empty tensor must not overflow either, so zeros count as ones at first.
  auto bytes = static_cast<int64_t>(c10::elementSize(type));
  for (const int64_t size : shape) {
    if (size > std::numeric_limits<int64_t>::max() / bytes) return std::nullopt;
    bytes *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

}  // namespace composer::detail
