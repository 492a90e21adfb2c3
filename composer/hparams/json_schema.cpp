// The schema accepts every spelling that loading does. It requires no key, since a flag or a
// parent file may supply any.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/hparams/detail/binder.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/inherits.h>
#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/type_names.h>
#include <composer/hparams/dump.h>

namespace composer::detail {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view number_pattern =
    R"([-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9_]+)([eE][-+]?[0-9]+)?)";

Json reference_to(std::string_view definition) {
  return {{"$ref", fmt::format("#/definitions/{}", definition)}};
}

Json any_of(std::vector<Json> forms) { return {{"anyOf", std::move(forms)}}; }

Json of_type(std::string_view type) { return {{"type", type}}; }

Json text_matching(std::string_view pattern) {
  return {{"type", "string"}, {"pattern", fmt::format("^({})$", pattern)}};
}

/// JSON Schema's patterns have no flag for this.
std::string in_any_case(std::string_view pattern) {
  std::string result;
  for (const char c : pattern) {
    const bool is_letter = c >= 'a' && c <= 'z';
    result += is_letter ? fmt::format("[{}{:c}]", c, c - 'a' + 'A') : std::string(1, c);
  }
  return result;
}

Json limited(std::string_view type, const Range& range) {
  Json schema = of_type(type);
  if (range.low) schema[range.low->inclusive ? "minimum" : "exclusiveMinimum"] = range.low->value;
  if (range.high) {
    schema[range.high->inclusive ? "maximum" : "exclusiveMaximum"] = range.high->value;
  }
  return schema;
}

/// The forms in which a single value can be written.
std::vector<Json> scalar_forms(const Type& type, const FieldSpec& field) {
  const Json number_text = reference_to("number_text");
  switch (type.shape) {
    case Shape::boolean:
      return {of_type("boolean"), reference_to("boolean_text")};
    case Shape::int32:
    case Shape::int64:
      return {limited("integer", field.range), number_text};
    case Shape::real:
      return {limited("number", field.range), number_text};
    case Shape::count_or_auto:
      return {limited("integer", field.range), number_text, Json{{"const", "auto"}},
              text_matching(in_any_case("auto"))};
    case Shape::time:
      if (!field.bare_unit) return {reference_to("time_text")};
      return {reference_to("time_text"), limited("number", field.range), number_text};
    case Shape::byte_size:
      return {
          limited("number", field.range),
          text_matching(fmt::format("{} *{}", number_pattern, in_any_case("(((k|m|g|t)i?)?b)?")))};
    case Shape::enumeration: {
      std::vector<std::string> names;
      for (const auto& entry : type.names()) names.push_back(in_any_case(entry.name));
      return {Json{{"enum", enumerators(type)}},
              text_matching(fmt::format("{}", fmt::join(names, "|")))};
    }
    default:
      return {of_type("string"), of_type("number"), of_type("boolean")};
  }
}

Json closed_map(Json properties) {
  properties[inherits_key] = reference_to(inherits_key);
  properties["<<"] = true;
  return {
      {"type", "object"}, {"properties", std::move(properties)}, {"additionalProperties", false}};
}

Json shared_definitions() {
  const std::string time = fmt::format("{0} *{1}|({0}{2})+", number_pattern,
                                       in_any_case("(iter|ep|ba|sp|tok|dur|sec)"), "[dhmsDHMS]");
  return {
      {"reference", {{"type", "string"}, {"pattern", R"(\$\{)"}}},
      {"none", any_of({of_type("null"), text_matching(in_any_case("none|null|"))})},
      {"number_text", text_matching(number_pattern)},
      {"time_text", text_matching(time)},
      {"boolean_text",
       any_of({Json{{"enum", {0, 1}}},
               text_matching(in_any_case("true|false|t|f|yes|no|y|n|on|off|0|1"))})},
      {inherits_key,
       {{"description", "Files that supply the keys which this map leaves unset"},
        {"type", {"string", "array"}},
        {"items", of_type("string")}}},
  };
}

class SchemaWriter {
 public:
  explicit SchemaWriter(const Registry& registry) : registry_(&registry) {}

  Json write(const Type& root) {
    Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"}};
    schema.update(struct_schema(AnyStruct(root).slot()));
    schema["type"] = {"object", "null"};
    schema["patternProperties"][fmt::format("^{}", holder_prefix)] = true;
    schema["definitions"] = definitions_;
    return schema;
  }

 private:
  Json struct_schema(Slot defaults) {
    // A struct may hold a list of itself.
    if (std::ranges::count(open_structs_, defaults.type) > 0) return of_type("object");
    open_structs_.push_back(defaults.type);
    const Description description = describe(defaults);
    Json properties = Json::object();
    for (const FieldSpec& field : description.fields) {
      Json& property = properties[field.key] = {{"description", help_text(field)}};
      if (!field.required && is_scalar(innermost(*field.slot.type))) {
        property["default"] = Json::parse(to_json(to_node(field.slot)));
      }
      property.update(value_schema(*field.slot.type, field));
    }
    open_structs_.pop_back();
    Json schema = closed_map(std::move(properties));
    // As patterns, so that editors accept them without offering them.
    for (const Problem& unsupported : description.unsupported) {
      schema["patternProperties"][fmt::format("^{}$", unsupported.key)] = reference_to("none");
    }
    return schema;
  }

  Json value_schema(const Type& type, const FieldSpec& field) {
    std::vector<Json> forms = forms_of(without_optional(type), field);
    if (is_nullable(type)) forms.push_back(reference_to("none"));
    forms.push_back(reference_to("reference"));
    return any_of(std::move(forms));
  }

  std::vector<Json> forms_of(const Type& type, const FieldSpec& field) {
    if (is_scalar(type)) return scalar_forms(type, field);
    if (type.shape == Shape::free_map) return {of_type("object"), of_type("string")};
    if (type.shape == Shape::structure) {
      const AnyStruct fresh(type);
      return {struct_schema(field.slot.type == &type ? field.slot : fresh.slot()), of_type("null")};
    }
    if (type.shape == Shape::choice) {
      const Json one = plugin_schema(type.kind);
      return {one, Json{{"type", "array"}, {"items", one}, {"maxItems", 1}}};
    }
    Json item = is_plugin_list(type)
                    ? any_of({plugin_schema(type.item->kind), reference_to("reference")})
                    : value_schema(*type.item, field);
    if (!field.keyed_by.empty()) {
      item = any_of({item, Json{{"type", "object"}, {"additionalProperties", item}}});
    }
    Json list = {{"type", "array"}, {"items", item}};
    const Json inherited = closed_map(Json::object());
    if (type.shape == Shape::list) return {list, item, inherited};
    list["minItems"] = list["maxItems"] = type.length;
    return {list, inherited};
  }

  /// A bare name, or a map from names to their keys.
  Json plugin_schema(std::string_view kind) {
    const std::string definition = fmt::format("plugin.{}", kind);
    if (definitions_.contains(definition)) return reference_to(definition);
    // Claimed first, since a plugin may hold plugins of its own kind.
    definitions_[definition] = false;

    const auto outer_structs = std::exchange(open_structs_, {});
    std::vector<std::string_view> names;
    Json map = closed_map(Json::object());
    for (const PluginInfo& info : registry_->plugins(kind)) {
      const AnyStruct defaults(*plugin_type(*registry_, kind, info.name).hparams);
      Json body =
          any_of({struct_schema(defaults.slot()), of_type("null"), reference_to("reference")});
      body["description"] = info.summary;
      const std::string own = join_keys(definition, info.name);
      definitions_[own] = std::move(body);
      map["properties"][info.name] = reference_to(own);
      map["patternProperties"][fmt::format(R"(^{}\+)", info.name)] = reference_to(own);
      names.push_back(info.name);
    }
    open_structs_ = outer_structs;
    if (!names.empty()) {
      definitions_[definition] =
          any_of({map, Json{{"enum", names}},
                  text_matching(fmt::format(R"(({})\+.*)", fmt::join(names, "|")))});
    }
    return reference_to(definition);
  }

  const Registry* registry_;
  Json definitions_ = shared_definitions();
  std::vector<const Type*> open_structs_;
};

}  // namespace

std::string json_schema(const Type& root, const Registry& registry) {
  return SchemaWriter(registry).write(root).dump(2) + '\n';
}

}  // namespace composer::detail
