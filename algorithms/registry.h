#pragma once

#include <composer/hparams/registry.h>

namespace composer {

/// Adds every algorithm that ships with the library.
COMPOSER_API void register_algorithms(Registry& registry);

}  // namespace composer
