// For datasets that are never downloaded.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace composer::detail {

bool is_folder(const std::filesystem::path& path);

/// With `~` expanded. Throws ConfigError if it is unset, and DataError if it is no folder.
std::filesystem::path existing_datadir(std::string_view dataset,
                                       const std::optional<std::filesystem::path>& datadir);

}  // namespace composer::detail
