// A file is the header's length, the header, and then the tensors' bytes with no gaps.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include <composer/base/detail/store.h>
#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer::detail {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

inline constexpr std::string_view metadata_key = "__metadata__";
inline constexpr int64_t length_bytes = sizeof(uint64_t);

/// The longest header (the JSON list of tensors) that is read or written: about 100,000 tensors.
inline constexpr int64_t max_safetensors_header_bytes = int64_t{16} << 20;
/// The most dimensions that a tensor in a file may have.
inline constexpr int64_t max_safetensors_dimensions = 64;

/// Reads each byte once, in order.
COMPOSER_API NamedTensors read_safetensors_from(Input& file);

/// Finishes the file. `name` is for messages.
COMPOSER_API void write_safetensors_to(Output& file, std::string_view name,
                                       const NamedTensors& tensors);

}  // namespace composer::detail
