#pragma once

#include <composer/base/export.h>
#include <composer/hparams/registry.h>

namespace composer {

COMPOSER_API void register_optimizers(Registry& registry);
COMPOSER_API void register_schedulers(Registry& registry);

}  // namespace composer
