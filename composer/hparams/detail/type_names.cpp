#include <composer/hparams/detail/type_names.h>

#include <fmt/format.h>

#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/wording.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer::detail {
namespace {

std::string plural_name(const Type& type) {
  const std::string name = type_name(type);
  const bool is_noun = name.find(' ') == std::string::npos && type.shape != Shape::enumeration;
  return is_noun ? name + 's' : name;
}

}  // namespace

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
      return "string";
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
      return fmt::format("list of {}", plural_name(*type.item));
    case Shape::array:
      return fmt::format("list of {} {}", type.length, plural_name(*type.item));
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
  if (field.bare_unit) {
    text += fmt::format(", in {} unless a unit is given", suffix_of(*field.bare_unit));
  }
  return text;
}

std::string help_text(const FieldSpec& field) {
  if (!field.no_effect) return field.help;
  return fmt::format("{} (has no effect: {})", field.help, *field.no_effect);
}

std::string default_text(const FieldSpec& field) {
  const bool has_none = field.required || field.slot.type->shape == Shape::structure;
  return has_none ? "" : flow_text(to_node(field.slot));
}

std::string type_and_default(const FieldSpec& field) {
  if (field.required) return type_and_rules(field) + "; required";
  const std::string value = default_text(field);
  return type_and_rules(field) + (value.empty() ? "" : "; default " + value);
}

std::vector<std::string> plugin_names(const Registry& registry, std::string_view kind) {
  std::vector<std::string> names;
  for (const PluginInfo& info : registry.plugins(kind)) names.emplace_back(info.name);
  return names;
}

}  // namespace composer::detail
