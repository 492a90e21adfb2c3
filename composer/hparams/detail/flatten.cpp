#include <composer/hparams/detail/flatten.h>

#include <algorithm>

#include <fmt/format.h>

#include <composer/base/detail/store.h>
#include <composer/hparams/detail/yaml_reader.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer::detail {
namespace {

void hide_secrets(Node& node) {
  node.text = display_location(node.text);
  std::ranges::for_each(node.children, hide_secrets);
}

void add_leaves(const Node& node, const std::string& key, FlatHparams& leaves) {
  const bool is_leaf = node.children.empty() ||
                       (node.is_list() && std::ranges::none_of(node.children, &Node::is_map));
  if (is_leaf) {
    if (!key.empty()) leaves.emplace_back(key, node.is_scalar() ? node.text : flow_text(node));
    return;
  }
  for (size_t i = 0; i < node.children.size(); ++i) {
    const std::string name = node.is_map() ? node.children[i].key : std::to_string(i);
    add_leaves(node.children[i], key.empty() ? name : fmt::format("{}.{}", key, name), leaves);
  }
}

}  // namespace

FlatHparams flatten_yaml(std::string_view yaml, std::string_view source) {
  Diagnostics diagnostics;
  Node root = read_yaml(yaml, Origin{.name = std::string(source)}, diagnostics);
  diagnostics.finish();
  hide_secrets(root);
  FlatHparams leaves;
  add_leaves(root, "", leaves);
  return leaves;
}

}  // namespace composer::detail
