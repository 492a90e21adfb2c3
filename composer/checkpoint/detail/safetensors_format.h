// A file is the header's length, the header, and then the tensors' bytes with no gaps.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace composer::detail {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

inline constexpr std::string_view metadata_key = "__metadata__";
inline constexpr int64_t length_bytes = sizeof(uint64_t);

}  // namespace composer::detail
