// Models on the Hugging Face hub, and folders that are laid out like them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace composer::detail {

/// Whether the text reads like `owner/model`, and not like the path of a file of weights.
bool is_hub_name(std::string_view text);

/// A folder with the model's files: in Hugging Face's own cache, or else in ours, to which they are
/// downloaded once. Throws DataError if that fails.
std::filesystem::path hub_folder(const std::string& name);

/// The folder's file of weights, if it has one.
std::optional<std::filesystem::path> weights_in(const std::filesystem::path& folder);

/// The architecture that timm's `config.json` in the folder names, or nothing.
std::string architecture_in(const std::filesystem::path& folder);

}  // namespace composer::detail
