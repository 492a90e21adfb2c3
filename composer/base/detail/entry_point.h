// The one entry point of every shared library that is loaded at run time: the project's own
// components, and users' libraries of plugins.
#pragma once

#include <filesystem>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/version.h>

namespace composer {

class Registry;

namespace detail {

struct Extensions;

/// `version` stays first in every release, and is checked first.
struct EntryPoint {
  std::string_view version;
  void (*add_extensions)(Extensions&);
  void (*add_plugins)(Registry&);
};

/// Runs the library's code, and keeps it loaded for good: never take the path from a data file.
/// Throws ConfigError, with `fix` at its end, if it is missing or is not for this version.
COMPOSER_API const EntryPoint& open_library(const std::filesystem::path& path,
                                            std::string_view fix);

}  // namespace detail
}  // namespace composer

#define COMPOSER_ENTRY_POINT(add_extensions, add_plugins)                                  \
  extern "C" COMPOSER_API const ::composer::detail::EntryPoint* composer_entry_point() {   \
    static const ::composer::detail::EntryPoint entry{::composer::version, add_extensions, \
                                                      add_plugins};                        \
    return &entry;                                                                         \
  }
