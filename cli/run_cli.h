// The API of the CMake target composer::cli.
#pragma once

#include <composer/base/export.h>
#include <composer/hparams/registry.h>
#include <composer/run/builtins.h>

namespace composer {

/// The whole `composer` command, with the plugins of `registry`. Return its result from `main`.
///
/// Unlike the rest of the library it owns the process: it prints, handles signals, may exit, and
/// starts the program again, with other arguments, for ranks and for the tuner's trials.
COMPOSER_API int run_cli(int argc, const char* const* argv,
                         const Registry& registry = builtin_registry());

}  // namespace composer
