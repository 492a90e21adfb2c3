// Hugging Face's safetensors format: named tensors that Python reads too, and that hold no code.
#pragma once

#include <filesystem>

#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer {

/// The file's tensors, contiguous and on the CPU. Throws DataError, naming the file and the tensor,
/// for any damage to its structure. The format has no checksum, so altered values go unnoticed.
COMPOSER_API NamedTensors read_safetensors(const std::filesystem::path& path);

/// Writes dense tensors of any layout and device, as a file that appears whole or not at all.
/// Throws DataError for a tensor that the format cannot hold.
COMPOSER_API void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace composer
