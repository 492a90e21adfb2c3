// The names inside a checkpoint and beside it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/base/detail/store.h>

namespace composer::detail {

inline constexpr std::string_view manifest_file = "manifest.json";
inline constexpr std::string_view model_file = "model.safetensors";
inline constexpr std::string_view state_file = "state.safetensors";

/// Where a rank's shards go: `state.safetensors` gives `state-rank3.safetensors`.
std::string file_of_rank(std::string_view file, int rank);
/// Whether a checkpoint may have a file of that name, finished or not.
bool is_checkpoint_file(std::string_view name);

/// Where there are no links, a small file points at a checkpoint beside it.
std::string pointer_text(std::string_view checkpoint_name);
/// The checkpoint's name, if the file is such a pointer.
std::optional<std::string> read_pointer(Input& file);

}  // namespace composer::detail
