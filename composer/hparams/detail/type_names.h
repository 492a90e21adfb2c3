// Types and defaults in the words of messages, templates and the reference.
#pragma once

#include <string>
#include <string_view>

#include <composer/hparams/detail/description.h>

namespace composer::detail {

/// `integer`, `list of optimizer plugins`, `one of a, b or c`.
std::string type_name(const Type& type);

/// The type of a field, with its range and unit.
std::string type_and_rules(const FieldSpec& field);

/// The help of a field, and why it has no effect if it has none.
std::string help_text(const FieldSpec& field);

/// The field's value as YAML, or `required`. Empty for a struct, whose fields have their own.
std::string default_text(const FieldSpec& field);

}  // namespace composer::detail
