#include <composer/hparams/detail/yaml_as_json.h>

#include <charconv>
#include <cstdint>

#include <nlohmann/json.hpp>

#include <composer/hparams/detail/yaml_reader.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;

Json scalar_as_json(const Node& node) {
  int64_t number = 0;
  const char* end = node.text.data() + node.text.size();
  const auto [stop, error] = std::from_chars(node.text.data(), end, number);
  if (node.style == Node::Style::plain && error == std::errc() && stop == end) return number;
  return node.text;
}

Json as_json(const Node& node) {
  if (node.is_null()) return nullptr;
  if (node.is_scalar()) return scalar_as_json(node);
  Json json = node.is_list() ? Json::array() : Json::object();
  for (const Node& child : node.children) {
    (node.is_list() ? json.emplace_back() : json[child.key]) = as_json(child);
  }
  return json;
}

}  // namespace

std::string yaml_as_json(std::string_view yaml, const std::string& file) {
  Diagnostics diagnostics;
  const Node document = read_yaml(yaml, {.name = file}, diagnostics);
  diagnostics.finish();
  return as_json(document).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace composer::detail
