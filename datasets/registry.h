#pragma once

#include <composer/base/export.h>

namespace composer {

class Registry;

/// Adds every built-in dataset.
COMPOSER_API void register_datasets(Registry& registry);

}  // namespace composer
