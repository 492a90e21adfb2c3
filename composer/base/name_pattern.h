// Names of files and folders with placeholders, such as `{run_name}/ep{epoch}-ba{batch:06d}`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/placement.h>
#include <composer/base/time.h>

namespace composer {

/// What the placeholders stand for.
struct NameFields {
  std::string run_name = "run";
  Placement placement;
  /// Unset for a name that lasts the whole run, which then cannot use the time.
  std::optional<Timestamp> time;
};

/// Fills in the placeholders. `{{` and `}}` stand for braces. Throws ConfigError, with the valid
/// names, for any other.
COMPOSER_API std::string fill_name(std::string_view pattern, const NameFields& fields);

}  // namespace composer
