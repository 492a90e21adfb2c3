// Hugging Face's safetensors format: named tensors that Python reads too, and that hold no code.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/store.h>
#include <composer/core/stateful.h>

namespace composer {

/// The longest header (the JSON list of tensors) that is read or written: about 100,000 tensors.
inline constexpr int64_t max_safetensors_header_bytes = int64_t{16} << 20;
/// The most dimensions that a tensor in a file may have.
inline constexpr int64_t max_safetensors_dimensions = 64;

/// The file's tensors, contiguous and on the CPU. Throws DataError, naming the file and the tensor,
/// for any damage to its structure. The format has no checksum, so altered values go unnoticed.
COMPOSER_API NamedTensors read_safetensors(const std::filesystem::path& path);
/// Reads each byte once, in order.
COMPOSER_API NamedTensors read_safetensors(Input& file);

/// Writes dense tensors of any layout and device, as a file that appears whole or not at all.
COMPOSER_API void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors);
/// Finishes the file. `name` is for messages.
COMPOSER_API void write_safetensors(Output& file, std::string_view name,
                                    const NamedTensors& tensors);

}  // namespace composer
