#include <composer/hparams/detail/later_keys.h>

#include <algorithm>
#include <vector>

#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/yaml_reader.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer::detail {
namespace {

/// A dump writes `${` as `$${`, and would do so again.
void unescape_references(Node& node) {
  for (size_t at = node.text.find("$${"); at != std::string::npos;
       at = node.text.find("$${", at + 2)) {
    node.text.erase(at, 1);
  }
  std::ranges::for_each(node.children, unescape_references);
}

/// `defaults` is the value before anything was chosen, if it had one.
void complete(Node& saved, Slot present, Slot defaults = {});

void complete_struct(Node& saved, Slot present, Slot defaults) {
  const AnyStruct fresh(*present.type);
  const Description usual = describe(defaults.address == nullptr ? fresh.slot() : defaults);
  for (const FieldSpec& field : describe(present).fields) {
    const FieldSpec* original = usual.find(field.key);
    if (original == nullptr) continue;
    const auto entry = std::ranges::find(saved.children, field.key, &Node::key);
    if (entry == saved.children.end()) {
      saved.add(field.key, to_node(original->slot));
    } else {
      complete(*entry, field.slot, original->slot);
    }
  }
}

void complete(Node& saved, Slot present, Slot defaults) {
  const Type& type = *present.type;
  if (type.shape == Shape::structure && saved.is_map()) {
    complete_struct(saved, present, defaults);
  } else if (type.shape == Shape::choice && saved.is_map()) {
    const AnyChoice& choice = choice_in(present);
    for (Node& plugin : saved.children) {
      const std::string name = plugin.key.substr(0, plugin.key.find('+'));
      if (choice.plugin() != nullptr && name == choice.name()) complete(plugin, choice.hparams());
    }
  } else if (type.shape == Shape::optional) {
    for (const Slot item : items_of(present)) complete(saved, item);
  } else if (is_sequence(type) && saved.is_list()) {
    const std::vector<Slot> items = items_of(present);
    for (size_t i = 0; i < std::min(items.size(), saved.children.size()); ++i) {
      complete(saved.children[i], items[i]);
    }
  }
}

}  // namespace

std::string with_later_keys(std::string_view dumped, std::string_view source, Slot present) {
  Diagnostics diagnostics;
  Node root = read_yaml(dumped, Origin{.name = std::string(source)}, diagnostics);
  diagnostics.finish();
  unescape_references(root);
  complete(root, present);
  return block_text(root);
}

}  // namespace composer::detail
