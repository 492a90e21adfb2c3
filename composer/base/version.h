#pragma once

#include <string_view>

// CMakeLists.txt reads the project's version from this line.
#define COMPOSER_VERSION "0.1.0"

namespace composer {

/// Of the headers, as `major.minor.patch`.
inline constexpr std::string_view version = COMPOSER_VERSION;

}  // namespace composer
