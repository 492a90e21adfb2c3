#pragma once

#include <composer/base/export.h>

namespace composer {

class Registry;

COMPOSER_API void register_datasets(Registry& registry);

}  // namespace composer
