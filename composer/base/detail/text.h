#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// Lower-cases ASCII letters, whatever the locale.
COMPOSER_API std::string to_lower(std::string_view text);

/// Removes white space from both ends.
COMPOSER_API std::string_view trim(std::string_view text);

/// Reads a finite decimal number such as `-2`, `.5`, `1e-3` or `1_000`. `010` is ten.
COMPOSER_API std::optional<double> parse_number(std::string_view text);

/// Whether `text` fits a shell pattern, in which `*` also spans dots and slashes.
COMPOSER_API bool matches_glob(const std::string& pattern, const std::string& text);

}  // namespace composer::detail
