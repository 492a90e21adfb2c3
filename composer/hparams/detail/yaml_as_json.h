#pragma once

#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// For another program's YAML, within the limits of hparams files. Whole numbers and nulls keep
/// their types, and other scalars become text. Throws ConfigError.
COMPOSER_API std::string yaml_as_json(std::string_view yaml, const std::string& file);

}  // namespace composer::detail
