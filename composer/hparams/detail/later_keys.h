#pragma once

#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/hparams/detail/type.h>

namespace composer::detail {

/// An earlier release's dump, with the defaults of the keys that have been added since. A plugin's
/// keys are known only if `present` has that plugin in the same place. Throws ConfigError, naming
/// `source`, for text that is not YAML.
COMPOSER_API std::string with_later_keys(std::string_view dumped, std::string_view source,
                                         Slot present);

}  // namespace composer::detail
