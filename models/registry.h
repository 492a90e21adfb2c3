#pragma once

#include <composer/base/export.h>
#include <composer/hparams/registry.h>

namespace composer {

/// Adds the models, and the layers of `sequential`.
COMPOSER_API void register_models(Registry& registry);

}  // namespace composer
