#pragma once

#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/hparams/detail/type.h>

namespace composer::detail {

/// A stored dump, with the defaults of the keys that it lacks because they were added after it was
/// written. A plugin's keys are known only if `present` has that plugin in the same place. Throws
/// ConfigError, naming `source`, for text that is not YAML.
COMPOSER_API std::string with_later_keys(std::string_view dumped, std::string_view source,
                                         Slot present);

}  // namespace composer::detail
