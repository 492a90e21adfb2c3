#include <composer/hparams/detail/node.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {

std::string Origin::to_string() const { return line > 0 ? fmt::format("{}:{}", name, line) : name; }

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return !is_map() || found == children.end() ? nullptr : &*found;
}

void Node::add(std::string name, Node child) {
  child.key = std::move(name);
  children.push_back(std::move(child));
}

std::string Node::summary() const {
  if (is_scalar()) return quote(text);
  if (is_null()) return "null";
  return is_list() ? "a list" : "a map";
}

void number_repeated_keys(Node& map) {
  std::vector<std::string> keys;
  keys.reserve(map.children.size());
  for (const Node& child : map.children) keys.push_back(child.key);
  keys = number_repeats(std::move(keys));
  for (size_t i = 0; i < keys.size(); ++i) map.children[i].key = keys[i];
}

}  // namespace composer::detail
