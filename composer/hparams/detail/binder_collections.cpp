// Plugins, lists and free values. Each form that a file may use is first rewritten as a map from
// the key of a child to its value.
#include <algorithm>
#include <utility>

#include <composer/base/error.h>
#include <composer/hparams/detail/binder.h>
#include <composer/hparams/detail/encoding.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

std::string keys_and_places(const Node& map) {
  std::vector<std::string> entries;
  entries.reserve(map.children.size());
  for (const Node& entry : map.children) {
    entries.push_back(fmt::format("{} ({})", quote(entry.key), entry.origin.to_string()));
  }
  return either(entries);
}

/// The items of a list, or a single value as the only one.
std::span<const Node> as_items(const Node& value) {
  return value.is_list() ? std::span(value.children) : std::span(&value, 1);
}

/// Whether a map holds entries under names of no meaning, as Composer's `evaluators` may.
bool wraps_entries(const Node& value, const Description& entry) {
  const auto is_entry = [&](const Node& child) {
    return (child.is_map() || child.text.starts_with("${")) && entry.find(child.key) == nullptr;
  };
  return value.is_map() && std::ranges::all_of(value.children, is_entry);
}

}  // namespace

void Binder::open_plugins(Setting& setting) {
  const Slot slot = setting.value();
  const bool is_list = slot.type->shape == Shape::list;
  for (Layer& layer : setting.layers) {
    if (layer.is_direct()) layer.node = &keep(plugin_map(setting, *layer.node));
  }

  // The highest layer selects. Lower ones only supply keys for what is still selected.
  const Node* selection = setting.top_value();
  setting.is_preset = selection == nullptr;
  if (const Node* name = selection != nullptr ? selection->find("name") : nullptr;
      name != nullptr && name->is_scalar() &&
      registry_->contains(innermost(*slot.type).kind, name->text)) {
    fail(setting, name->origin,
         fmt::format("a plugin's name is the key of its settings; write {{{}: {{...}}}}",
                     name->text));
  }
  if (selection != nullptr && !is_list && selection->children.size() > 1) {
    fail(setting, selection->origin,
         fmt::format("takes one {}; keep {}, and indent its keys below it. An inherited one is "
                     "replaced only by a bare name or a flag",
                     slot.type->kind, keys_and_places(*selection)));
  }
  if (selection != nullptr) {
    std::vector<AnyChoice> chosen = choose(setting, *selection);
    if (chosen.empty() && !selection->children.empty()) throw Failure{};
    is_list ? slot.type->reset(slot.address, chosen.size()) : clear(slot);
    const std::vector<Slot> places = is_list ? items_of(slot) : std::vector{slot};
    for (size_t i = 0; i < chosen.size(); ++i) choice_in(places[i]) = std::move(chosen[i]);
  }

  const std::vector<Slot> choices = is_list ? items_of(slot) : std::vector{slot};
  const auto keys = is_list ? item_keys(slot, *setting.field) : std::vector{choice_in(slot).key()};
  for (size_t i = 0; i < choices.size(); ++i) {
    const AnyChoice& choice = choice_in(choices[i]);
    if (choice.plugin() != nullptr) setting.add_child(keys[i], choice.hparams(), nullptr);
  }
  pass_layers_down(setting);
}

Node Binder::plugin_map(const Setting& setting, const Node& value) {
  if (value.is_map()) return value;
  Node map{.kind = Node::Kind::map, .origin = value.origin};
  for (const Node& written : as_items(value)) {
    const Node& item = value.is_list() ? prepare(setting, written) : value;
    if (item.is_scalar()) {
      map.add(item.text, {.origin = item.origin});
    } else if (item.is_map() && item.children.size() == 1) {
      map.children.push_back(item.children.front());
    } else if (item.is_map() && !item.children.empty()) {
      fail(setting, item.origin,
           fmt::format("an item names one plugin; keep {}, and indent its keys further",
                       keys_and_places(item)));
    } else {
      fail(setting, item.origin,
           fmt::format("an item is {}; write a plugin's name, or remove it", item.summary()));
    }
  }
  number_repeated_keys(map);
  return map;
}

/// Each plugin with its defaults. Unknown ones are reported and left out.
std::vector<AnyChoice> Binder::choose(Setting& setting, const Node& plugins) {
  const std::string_view kind = innermost(*setting.slot.type).kind;
  std::vector<AnyChoice> chosen;
  for (const Node& entry : plugins.children) {
    const std::string_view key = entry.key;
    const std::string_view name = key.substr(0, key.find('+'));
    try {
      chosen.emplace_back(plugin_type(*registry_, kind, name), nullptr, key.substr(name.size()));
    } catch (const ConfigError& error) {
      diagnostics_->error(entry.origin, join_keys(setting.path, key), error.what());
    }
  }
  return chosen;
}

void Binder::open_list(Setting& setting) {
  const Slot slot = setting.value();
  const Node* value = setting.top_value();
  setting.is_preset = value == nullptr;
  std::vector<std::string> keys;
  if (value == nullptr) {
    keys = item_keys(slot, *setting.field);
  } else {
    const Node& items = keep(item_map(setting, *value));
    if (slot.type->shape == Shape::array && items.children.size() != slot.type->length) {
      fail(setting, value->origin,
           fmt::format("has {} items; give exactly {}", items.children.size(), slot.type->length));
    }
    slot.type->reset(slot.address, items.children.size());
    setting.layers.front().node = &items;
    for (const Node& item : items.children) keys.push_back(item.key);
  }
  const std::vector<Slot> slots = items_of(slot);
  for (size_t i = 0; i < keys.size(); ++i) setting.add_child(keys[i], slots[i], setting.field);
  pass_layers_down(setting);
}

Node Binder::item_map(const Setting& setting, const Node& value) {
  Node map{.kind = Node::Kind::map, .origin = value.origin};
  const auto add_item = [&](const Node& item) {
    map.add(std::to_string(map.children.size()), item);
  };
  const Type* item_type = setting.slot.type == nullptr ? nullptr : setting.value().type->item;
  if (item_type == nullptr || item_type->shape != Shape::structure ||
      setting.field->keyed_by.empty()) {
    std::ranges::for_each(as_items(value), add_item);
    return map;
  }

  const AnyStruct defaults(*item_type);
  const Description entry = describe(defaults.slot());
  for (const Node& written : as_items(value)) {
    const Node& item = resolve(setting, written);
    if (!wraps_entries(item, entry) || (value.is_list() && item.children.empty())) {
      add_item(item);
      continue;
    }
    for (const Node& inner : item.children) add_item(resolve(setting, inner));
  }
  for (Node& item : map.children) {
    const Node* written = item.find(setting.field->keyed_by);
    const Node* label = written == nullptr ? nullptr : &resolve(setting, *written);
    if (label != nullptr && !label->text.empty()) item.key = label->text;
  }
  number_repeated_keys(map);
  return map;
}

void Binder::open_free(Setting& setting) {
  const bool is_free_map = setting.slot.type != nullptr;
  setting.is_in_free_map = setting.is_in_free_map || is_free_map;
  if (setting.top_value() == nullptr) {
    Node base = is_free_map ? to_node(setting.value()) : Node{.kind = Node::Kind::map};
    mark_resolved(base, setting.origin);
    setting.layers.insert(setting.layers.begin(),
                          {.node = &prepare(setting, keep(std::move(base)))});
  }
  const Node& value = *setting.top_value();
  if (is_free_map && !value.is_map()) {
    fail(setting, value.origin,
         fmt::format("expected a map, not {}; write its keys as 'key: value', or give JSON",
                     value.summary()));
  }
  setting.free_value = &value;
  if (value.is_list()) setting.layers.front().node = &keep(item_map(setting, value));
  if (!value.is_list() && !value.is_map()) return;

  std::set<std::string_view> keys;
  for (const Layer& layer : setting.layers) {
    if (layer.is_direct()) {
      if (!layer.node->is_map()) continue;
      for (const Node& entry : layer.node->children) {
        if (keys.insert(entry.key).second) setting.add_child(entry.key, {}, nullptr);
      }
    } else if (setting.is_in_free_map && value.is_map() &&
               step_into(setting, layer.below).first == nullptr) {
      const std::string_view key = layer.below.substr(0, layer.below.find('.'));
      if (keys.insert(key).second) setting.add_child(std::string(key), {}, nullptr);
    }
  }
  if (!std::ranges::all_of(keys, is_utf8)) {
    fail(setting, value.origin, "a key is not UTF-8 text; save or pass it as UTF-8");
  }
  pass_layers_down(setting);
}

/// The value of a free setting that has been settled.
Node Binder::free_node(const Setting& setting) {
  const Node& value = *setting.free_value;
  Node node{.kind = value.kind, .style = value.style, .origin = value.origin};
  if (value.is_scalar()) node.text = value.text;
  if (!value.is_scalar()) node.style = Node::Style::plain;
  for (const Setting& child : setting.children) node.add(child.key, free_node(child));
  return node;
}

}  // namespace composer::detail
