#include <composer/hparams/detail/type_names.h>

#include <fmt/format.h>

#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/wording.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer::detail {

std::string type_name(const Type& type) {
  switch (type.shape) {
    case Shape::boolean:
      return "boolean";
    case Shape::int32:
    case Shape::int64:
      return "integer";
    case Shape::real:
      return "number";
    case Shape::string:
      return "text";
    case Shape::path:
      return "path";
    case Shape::time:
      return "time";
    case Shape::byte_size:
      return "size";
    case Shape::count_or_auto:
      return "integer or auto";
    case Shape::enumeration:
      return either(enumerators(type));
    case Shape::free_map:
      return "map of any keys";
    case Shape::optional:
      return type_name(*type.item);
    case Shape::list:
      return fmt::format("list of {}", type_name(*type.item));
    case Shape::array:
      return fmt::format("list of {} x {}", type.length, type_name(*type.item));
    case Shape::structure:
      return "map";
    case Shape::choice:
      break;
  }
  return std::string(type.kind);
}

std::string type_and_rules(const FieldSpec& field) {
  std::string text = type_name(*field.slot.type);
  if (const std::string range = field.range.to_string(); !range.empty()) text += ", " + range;
  if (field.bare_unit)
    text += fmt::format(", in {} unless a unit is given", suffix_of(*field.bare_unit));
  return text;
}

std::string help_text(const FieldSpec& field) {
  if (!field.no_effect) return field.help;
  return fmt::format("{} (has no effect: {})", field.help, *field.no_effect);
}

std::string default_text(const FieldSpec& field) {
  if (field.required) return "required";
  return field.slot.type->shape == Shape::structure ? "" : flow_text(to_node(field.slot));
}

}  // namespace composer::detail
