// Reads some rows of some tensors, and holds no more than those. A scalar counts as one row.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include <composer/base/share.h>
#include <composer/checkpoint/checkpoint.h>

namespace composer::detail {

using RowsByName = std::map<std::string, Share>;

inline Share all_rows(std::span<const int64_t> shape) {
  const int64_t rows = shape.empty() ? 1 : shape.front();
  return {0, rows, rows};
}

/// Reads each byte of a safetensors file once, in order. A tensor that has another total of rows
/// than is wanted is left out.
NamedTensors read_rows(Input& file, const RowsByName& wanted);

/// Reads and verifies the checkpoint's files that hold any of the rows. Throws DamagedCheckpoint.
NamedTensors read_rows(const std::string& folder, const Manifest& manifest,
                       const RowsByName& wanted, const Progress& progress);

/// Opens a file of a checkpoint. Throws DamagedCheckpoint if it is missing.
std::unique_ptr<Input> open_part(const std::string& folder, std::string_view name,
                                 const Progress& progress);

/// Like `read_checkpoint`, but a checkpoint's folder goes to `read_folder`.
Checkpoint read_file_or_folder(const std::string& location, const Progress& progress,
                               const std::function<Checkpoint(const std::string&)>& read_folder);

}  // namespace composer::detail
