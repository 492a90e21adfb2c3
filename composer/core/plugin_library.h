// A shared library adds plugins to the stock command, or to any program, through one function:
//
//     void add_mine(composer::Registry& registry) { registry.add<MyModel>(); }
//     COMPOSER_PLUGIN_LIBRARY(add_mine)
//
// A run then names it in `plugins: [libmine.so]`. See docs/plugins.md.
#pragma once

#include <filesystem>

#include <torch/version.h>

#include <composer/base/detail/entry_point.h>
#include <composer/base/export.h>
#include <composer/base/version.h>
#include <composer/hparams/registry.h>

namespace composer {

/// Adds the library's plugins to the registry. This runs its code, and it stays loaded for good.
/// Throws ConfigError before running any, if it is missing, is no library of plugins, or was built
/// for another composer or LibTorch. What its own function throws becomes a ConfigError too.
COMPOSER_API void add_plugin_library(Registry& registry, const std::filesystem::path& library);

}  // namespace composer

/// Stands once in a library, outside any namespace. `add_plugins` is a `void(composer::Registry&)`.
#define COMPOSER_PLUGIN_LIBRARY(add_plugins)                                         \
  extern "C" COMPOSER_API const char* composer_built_for() {                         \
    return "Plugins for composer " COMPOSER_VERSION " with LibTorch " TORCH_VERSION; \
  }                                                                                  \
  COMPOSER_ENTRY_POINT(nullptr, add_plugins)
