// The weights that torchvision publishes for its ResNets.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// Whether the text reads like `DEFAULT`, `IMAGENET1K_V2` or `ResNet50_Weights.IMAGENET1K_V2`.
bool is_torchvision_name(std::string_view weights);

/// The file in which torchvision publishes the weights. Unset if they are not named in its way.
/// Throws ConfigError if it has none of that name for the architecture.
std::optional<std::string> torchvision_file_name(std::string_view weights,
                                                 std::string_view architecture);

/// The file in torchvision's cache. If it is missing, it is downloaded, and kept only if its
/// SHA-256 starts with the digits that end its name. Throws DataError if that fails.
COMPOSER_API std::filesystem::path torchvision_file(const std::string& file_name);

}  // namespace composer::detail
