// What a shell can offer for a flag that overrides a key.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/load.h>

namespace composer::detail {

struct KeyAndValues {
  /// Dotted.
  std::string key;
  /// Empty unless they are few.
  std::vector<std::string> values;
};

/// Every key that exists with the plugins that the sources choose. Their mistakes are passed over,
/// but for those that end a load, which throw. `hparams` gives the defaults, and is not changed.
COMPOSER_API std::vector<KeyAndValues> possible_keys(Slot hparams, const Registry& registry,
                                                     const Sources& sources);

}  // namespace composer::detail
