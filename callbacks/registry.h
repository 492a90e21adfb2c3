#pragma once

#include <composer/base/export.h>
#include <composer/hparams/registry.h>

namespace composer {

/// Adds the callbacks, the profiler's parts, and the loggers but MlflowLogger, which needs
/// composer::composer.
COMPOSER_API void register_callbacks(Registry& registry);

}  // namespace composer
