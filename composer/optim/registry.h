#pragma once

#include <composer/base/export.h>
#include <composer/hparams/registry.h>

namespace composer {

/// These add the built-in ones, under the names that YAML files use.
COMPOSER_API void register_optimizers(Registry& registry);
COMPOSER_API void register_schedulers(Registry& registry);

}  // namespace composer
