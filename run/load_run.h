#pragma once

#include <composer/base/export.h>
#include <composer/hparams/load.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>

namespace composer {

/// Loads a run as the command line does, and throws as `load` does. It first adds the libraries
/// under `plugins` to the registry, which runs their code; for a file that you do not trust, use
/// `load<RunHparams>`. A library is sought in the current folder, and then beside the file.
COMPOSER_API Loaded<RunHparams> load_run(const Sources& sources,
                                         Registry registry = builtin_registry());

namespace detail {

/// The same, over `initial`, and the registry keeps the plugins.
COMPOSER_API Loaded<RunHparams> load_with_plugins(Registry& registry, const Sources& sources,
                                                  Completeness completeness,
                                                  RunHparams initial = {});

/// Only adds the libraries, whatever mistakes the rest of the run has.
COMPOSER_API void add_plugins_of(const Sources& sources, Registry& registry);

}  // namespace detail
}  // namespace composer
