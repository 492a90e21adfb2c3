#pragma once

#include <composer/hparams/registry.h>

namespace composer {

COMPOSER_API void register_callbacks(Registry& registry);

}  // namespace composer
