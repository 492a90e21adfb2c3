// Models on the Hugging Face hub, and folders that are laid out like them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// Whether the text reads like `owner/model`, and not like the path of a file of weights.
COMPOSER_API bool is_hub_name(std::string_view text);

/// A folder with the model's files: in Hugging Face's own cache, or else in ours, to which they are
/// downloaded once. Throws DataError if that fails.
COMPOSER_API std::filesystem::path hub_folder(const std::string& name);

/// One file of a model, which is a folder or a name on the hub, if the model has it. Only that file
/// is downloaded, and only once. `gpt2` and the like need no owner. Throws DataError if there is no
/// such model, or the download fails.
COMPOSER_API std::optional<std::filesystem::path> find_model_file(const std::string& model,
                                                                  std::string_view file);

/// The folder's file of weights, if it has one.
COMPOSER_API std::optional<std::filesystem::path> weights_in(const std::filesystem::path& folder);

/// The architecture that timm's `config.json` in the folder names, or nothing.
COMPOSER_API std::string architecture_in(const std::filesystem::path& folder);

}  // namespace composer::detail
