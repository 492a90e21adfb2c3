// Types and defaults in the words of messages, templates and the reference.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/detail/description.h>
#include <composer/hparams/registry.h>

namespace composer::detail {

/// `integer`, `list of algorithms`, `a, b or c`.
std::string type_name(const Type& type);

/// The type of a field, with its range and unit.
std::string type_and_rules(const FieldSpec& field);

/// The help of a field, and why it has no effect if it has none.
std::string help_text(const FieldSpec& field);

/// The field's value as YAML. Empty if it is required, or a struct, whose fields have their own.
std::string default_text(const FieldSpec& field);

/// `integer, at least 1; default 32`.
std::string type_and_default(const FieldSpec& field);

std::vector<std::string> plugin_names(const Registry& registry, std::string_view kind);

}  // namespace composer::detail
