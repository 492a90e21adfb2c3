#include <composer/hparams/detail/to_node.h>

#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

using OrderedJson = nlohmann::ordered_json;

Node scalar_node(std::string text, bool is_text) {
  return {.kind = Node::Kind::scalar,
          .style = is_text ? Node::Style::quoted : Node::Style::plain,
          .text = std::move(text)};
}

Node json_node(const OrderedJson& json) {
  if (json.is_null()) return {};
  if (json.is_string()) return scalar_node(json.get<std::string>(), true);
  if (json.is_primitive()) return scalar_node(json.dump(), false);
  Node node{.kind = json.is_array() ? Node::Kind::list : Node::Kind::map};
  for (const auto& entry : json.items()) node.add(entry.key(), json_node(entry.value()));
  return node;
}

Node free_map_node(const FreeMap& map) {
  const OrderedJson json = OrderedJson::parse(map.json, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw ConfigError("{} is not a JSON object", quote(map.json));
  // Written out as YAML, this key would name a file to read.
  const bool has_inherits = json.dump().find(R"("inherits":)") != std::string::npos;
  return has_inherits ? scalar_node(json.dump(), true) : json_node(json);
}

Node choice_node(const AnyChoice& choice, std::string key) {
  if (choice.plugin() == nullptr) return {};
  Node node{.kind = Node::Kind::map};
  node.add(std::move(key), to_node(choice.hparams()));
  return node;
}

Node list_node(Slot list) {
  const std::vector<Slot> items = items_of(list);
  const std::vector<std::string> keys = item_keys(list, {});
  Node node{.kind = Node::Kind::list};
  for (size_t i = 0; i < items.size(); ++i) {
    node.children.push_back(is_plugin_list(*list.type) ? choice_node(choice_in(items[i]), keys[i])
                                                       : to_node(items[i]));
  }
  return node;
}

Node struct_node(Slot structure) {
  Node node{.kind = Node::Kind::map};
  for (const FieldSpec& field : describe(structure).fields) {
    node.add(field.key, to_node(field.slot));
  }
  return node;
}

OrderedJson json_scalar(const Node& node) {
  if (node.style == Node::Style::quoted) return node.text;
  const std::string word = to_lower(node.text);
  if (word == "null") return nullptr;
  if (word == "true" || word == "false") return word == "true";
  const bool looks_whole = word.find_first_of(".e") == std::string::npos;
  if (const auto integer = parse_integer(word); integer && looks_whole) return *integer;
  if (const auto number = parse_number(word)) return *number;
  return node.text;
}

}  // namespace

Node to_node(Slot slot) {
  switch (slot.type->shape) {
    case Shape::optional: {
      const std::vector<Slot> items = items_of(slot);
      return items.empty() ? Node() : to_node(items.front());
    }
    case Shape::list:
    case Shape::array:
      return list_node(slot);
    case Shape::structure:
      return struct_node(slot);
    case Shape::choice:
      return choice_node(choice_in(slot), choice_in(slot).key());
    case Shape::free_map:
      return free_map_node(value_in<FreeMap>(slot));
    default:
      return scalar_node(scalar_text(slot),
                         is_text(*slot.type) || slot.type->shape == Shape::enumeration);
  }
}

std::string to_json(const Node& node) {
  if (node.is_null()) return "null";
  if (node.is_scalar()) return json_scalar(node).dump();
  std::string members;
  for (const Node& child : node.children) {
    if (!members.empty()) members += ',';
    if (node.is_map()) members += OrderedJson(child.key).dump() + ':';
    members += to_json(child);
  }
  return node.is_map() ? '{' + members + '}' : '[' + members + ']';
}

}  // namespace composer::detail
