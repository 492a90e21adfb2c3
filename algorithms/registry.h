#pragma once

#include <composer/hparams/registry.h>

namespace composer {

COMPOSER_API void register_algorithms(Registry& registry);

}  // namespace composer
