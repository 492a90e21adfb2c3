#pragma once

#include <composer/hparams/registry.h>

namespace composer {

/// Every plugin that ships with the library. Add your own to the value that it returns.
COMPOSER_API Registry builtin_registry();

}  // namespace composer
