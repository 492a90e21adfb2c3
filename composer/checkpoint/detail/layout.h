// The names inside a checkpoint and beside it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/store.h>

namespace composer::detail {

inline constexpr std::string_view manifest_file = "manifest.json";
inline constexpr std::string_view model_file = "model.safetensors";
inline constexpr std::string_view state_file = "state.safetensors";
/// In the order of their removal: without its manifest, a folder is no checkpoint.
inline constexpr std::array checkpoint_files{manifest_file, model_file, state_file};

/// Where there are no links, a small file points at a checkpoint beside it.
std::string pointer_text(std::string_view checkpoint_name);
/// The checkpoint's name, if the file is such a pointer.
std::optional<std::string> read_pointer(Input& file);

}  // namespace composer::detail
