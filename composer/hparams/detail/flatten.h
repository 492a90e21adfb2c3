#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// Dotted keys with their values, in the order of the file.
using FlatHparams = std::vector<std::pair<std::string, std::string>>;

/// The leaves of a dump. A list of scalars is one leaf, and the maps of any other list go under
/// their number. A URL loses its password and query, since these are for showing to others. Throws
/// ConfigError, naming `source`, for text that is not YAML.
COMPOSER_API FlatHparams flatten_yaml(std::string_view yaml, std::string_view source);

}  // namespace composer::detail
