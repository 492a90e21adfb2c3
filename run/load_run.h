#pragma once

#include <composer/hparams/load.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>

namespace composer {

/// Loads a run as the command line does. It first adds the libraries under `plugins` to the
/// registry, which runs their code; for a file that you do not trust, use `load<RunHparams>`.
COMPOSER_API Loaded<RunHparams> load_run(const Sources& sources,
                                         Registry registry = builtin_registry());

namespace detail {

/// The same, and the registry keeps the plugins.
COMPOSER_API Loaded<RunHparams> load_with_plugins(Registry& registry, const Sources& sources,
                                                  Completeness completeness);

}  // namespace detail
}  // namespace composer
