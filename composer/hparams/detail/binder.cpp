#include <composer/hparams/detail/binder.h>

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/encoding.h>
#include <composer/hparams/detail/flags.h>
#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/type_names.h>
#include <composer/hparams/detail/wording.h>
#include <composer/hparams/detail/yaml_reader.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer::detail {
namespace {

/// Composer's spellings of null. Quotes or an enumerator keep `none` a word.
bool spells_null(const Node& node, const Type& type) {
  if (!node.is_scalar()) return node.is_null();
  const std::string word = to_lower(node.text);
  if (type.shape == Shape::enumeration && find_enumerator(type, word)) return false;
  if (is_text(type) && node.style == Node::Style::quoted) return word.empty();
  return word.empty() || word == "none" || word == "null";
}

/// Whether the node empties a value of this type.
bool clears(const Node& node, const Type& type) {
  if (!is_nullable(type)) return false;
  if (!node.is_list() || node.children.size() != 1) return spells_null(node, innermost(type));
  const Node& item = node.children.front();
  const bool is_empty_text = item.is_scalar() && item.text.empty();
  return !is_empty_text && spells_null(item, innermost(type));
}

/// Whether a scalar is YAML in its turn: a flag like `[1, 2]`, or JSON for a free map. Text such as
/// `{run_name}` starts the same way, so the type decides.
bool holds_yaml(const Node& node, const Type* type) {
  if (!node.is_scalar()) return false;
  const bool is_map = trim(node.text).starts_with('{');
  const bool is_list = trim(node.text).starts_with('[');
  const bool is_word = node.style == Node::Style::word;
  if (type == nullptr) {
    return is_word && (is_list || is_map) && node.text.ends_with(is_map ? '}' : ']');
  }
  if (type->shape == Shape::free_map) return is_map;
  return is_word && !is_scalar(*type) && (is_list || (is_map && !is_scalar(innermost(*type))));
}

/// Whether a value hides all that lower layers say, in place of merging with it.
bool replaces(const Node& node, const Type* type) {
  if (type == nullptr) return !node.is_map();
  if (clears(node, *type)) return true;
  const Type& inner = without_optional(*type);
  return is_scalar(inner) || (is_sequence(inner) && !is_plugin_list(inner));
}

}  // namespace

Setting& Binder::bind(Slot hparams, const Node& document, std::span<const Node> flags) {
  root_.slot = hparams;
  root_.layers.push_back({.node = &document});
  for (const Node& flag : flags) root_.layers.push_back({.node = &flag, .below = flag.key});
  settle(root_);
  return root_;
}

bool Binder::open(Setting& setting) {
  if (setting.state == Setting::State::opening) {
    std::vector<std::string> cycle;
    for (auto link = std::ranges::find(opening_, &setting); link != opening_.end(); ++link) {
      cycle.push_back((*link)->path);
    }
    fail(*opening_.back(), opening_.back()->origin,
         fmt::format("references form a cycle ({} -> {}); give one of them a value",
                     fmt::join(cycle, " -> "), setting.path));
  }
  if (setting.state != Setting::State::unopened) return !setting.has_failed();

  setting.state = Setting::State::opening;
  opening_.push_back(&setting);
  try {
    read_variable(setting);
    prepare_layers(setting);
    setting.slot.type == nullptr ? open_free(setting) : open_typed(setting);
    setting.state = Setting::State::opened;
  } catch (const Failure&) {
    setting.state = Setting::State::failed;
    setting.children.clear();
    drop_layers_before(setting, setting.layers.size());
  }
  opening_.pop_back();
  return !setting.has_failed();
}

/// Opens the setting and all below it. Returns whether none failed.
bool Binder::settle(Setting& setting) {
  if (!open(setting)) return false;
  if (setting.state == Setting::State::settled) return true;
  bool ok = true;
  for (Setting& child : setting.children) {
    if (!child.is_holder()) ok = settle(child) && ok;
  }
  if (!ok) return false;
  if (setting.slot.type != nullptr && setting.free_value != nullptr) {
    value_in<FreeMap>(setting.value()).json = to_json(free_node(setting));
  }
  setting.state = Setting::State::settled;
  return true;
}

void Binder::read_variable(Setting& setting) {
  if (setting.field == nullptr) return;
  const auto found = environment_->find(variable_for(setting.path));
  if (found == environment_->end()) return;
  const auto& [name, text] = *found;
  read_variables_.insert(name);
  const Origin origin{.source = Origin::Source::variable, .name = name};
  const Node* above = setting.layers.empty() ? nullptr : setting.layers.front().node;
  if (above != nullptr && above->origin.source == Origin::Source::file) {
    diagnostics_->notice(origin, setting.path,
                         fmt::format("{} sets this key too, and wins; a flag would override it",
                                     above->origin.to_string()));
  }
  const Node& value = keep(
      {.kind = Node::Kind::scalar, .style = Node::Style::word, .text = text, .origin = origin});
  setting.layers.insert(setting.layers.begin(), {.node = &value});
}

/// Resolves the layers that count, and drops those that a higher one hides.
void Binder::prepare_layers(Setting& setting) {
  setting.is_given = setting.is_preset || !setting.layers.empty();
  if (const Node* top = setting.top_value()) setting.origin = top->origin;
  if (setting.depth > max_depth) {
    fail(setting, setting.origin,
         fmt::format("keys nest more than {} deep; flatten them", max_depth));
  }
  for (size_t i = setting.layers.size(); i-- > 0;) {
    Layer& layer = setting.layers[i];
    if (!layer.is_direct()) continue;
    used_flags_.insert(layer.node);
    layer.node = &prepare(setting, *layer.node);
    if (replaces(*layer.node, setting.slot.type)) return drop_layers_before(setting, i);
  }
}

const Node& Binder::prepare(const Setting& setting, const Node& node) {
  const Type* type = setting.slot.type == nullptr ? nullptr : &without_optional(*setting.slot.type);
  if (node.style == Node::Style::word && node.is_null()) {
    if (type != nullptr && type->shape != Shape::boolean) {
      fail(setting, node.origin, "needs a value; write it after the flag");
    }
    return keep({.kind = Node::Kind::scalar, .text = "true", .origin = node.origin});
  }
  if (node.style == Node::Style::word && node.is_list() && type != nullptr && !is_sequence(*type)) {
    fail(setting, node.origin,
         fmt::format("stray word {}; this key takes one value, so quote one that has spaces",
                     node.children[1].summary()));
  }
  const Node& value = resolve(setting, node);
  if (!is_utf8(value.text)) {
    fail(setting, value.origin, "the value is not UTF-8 text; save or pass it as UTF-8");
  }
  if (!holds_yaml(value, type)) return value;
  Node parsed = read_yaml(value.text, value.origin, *diagnostics_);
  mark_resolved(parsed, value.origin);
  return keep(std::move(parsed));
}

void Binder::drop_layers_before(Setting& setting, size_t position) {
  // A flag that is overridden is no mistake, unless it names a key below a plain value.
  const Type* type = setting.slot.type;
  const bool has_keys = type == nullptr || !is_scalar(without_optional(*type));
  const auto dropped = std::span(setting.layers).first(position);
  for (const Layer& layer : dropped) {
    if (layer.is_direct() || has_keys) used_flags_.insert(layer.node);
  }
  setting.layers.erase(setting.layers.begin(), setting.layers.begin() + std::ssize(dropped));
}

void Binder::open_typed(Setting& setting) {
  const Slot outer = setting.slot;
  const Type& type = without_optional(*outer.type);
  const bool is_cleared = !setting.layers.empty() && setting.layers.front().is_direct() &&
                          clears(*setting.layers.front().node, *outer.type);
  if (is_cleared) {
    setting.layers.erase(setting.layers.begin());
    clear(outer);
  }

  if (outer.type->shape == Shape::optional) {
    // A flag for a key of an optional struct or map brings it into being.
    const bool is_map = type.shape == Shape::structure || type.shape == Shape::free_map;
    const bool is_set = setting.top_value() != nullptr || (is_map && !setting.layers.empty());
    setting.is_preset = !items_of(outer).empty();
    if (!setting.is_preset && !is_set) return;
    if (!setting.is_preset) outer.type->reset(outer.address, 1);
  }

  if (is_scalar(type)) return open_scalar(setting);
  if (type.shape == Shape::structure) return open_struct(setting);
  if (type.shape == Shape::free_map) return open_free(setting);
  if (type.shape == Shape::choice || is_plugin_list(type)) return open_plugins(setting);
  open_list(setting);
}

void Binder::open_scalar(Setting& setting) {
  const Slot slot = setting.value();
  const Node* value = setting.top_value();
  if (value == nullptr) {
    if (slot.type->shape == Shape::path) parse_scalar(slot, scalar_text(slot), std::nullopt);
    return;
  }
  if (!value->is_scalar()) {
    const bool is_braced = value->is_map() && is_text(*slot.type);
    fail(setting, value->origin,
         fmt::format("expected one value ({}), not {}; {}", type_name(*slot.type), value->summary(),
                     is_braced ? "quote text that starts with {" : "write one, or remove the key"));
  }
  try {
    parse_scalar(slot, value->text, setting.field->bare_unit);
  } catch (const ConfigError& error) {
    fail(setting, value->origin, error.what());
  }
}

void Binder::open_struct(Setting& setting) {
  for (const Layer& layer : setting.layers) {
    if (!layer.is_direct() || layer.node->is_map() || layer.node->is_null()) continue;
    fail(setting, layer.node->origin,
         fmt::format("expected a map, not {}; write its keys as 'key: value'",
                     layer.node->summary()));
  }
  Description description = describe(setting.value());
  setting.fields.assign(description.fields.begin(), description.fields.end());
  for (const FieldSpec& field : setting.fields) {
    Setting& child = setting.add_child(field.key, field.slot, &field);
    if (field.no_effect) child.default_text = flow_text(to_node(field.slot));
  }
  for (const Problem& unsupported : description.unsupported) refuse(setting, unsupported);

  for (const Layer& layer : setting.layers) {
    if (!layer.is_direct()) continue;
    for (const Node& entry : layer.node->children) {
      if (description.find(entry.key) != nullptr) continue;
      if (setting.depth == 0 && entry.key.starts_with(holder_prefix)) {
        setting.add_child(entry.key, {}, nullptr);
      } else if (std::ranges::count(description.unsupported, entry.key, &Problem::key) == 0) {
        unknown_keys_.push_back({&setting, &entry});
      }
    }
  }
  pass_layers_down(setting);
}

/// Reports a key that is not supported, if the highest layer that has it gives it a value.
void Binder::refuse(const Setting& owner, const Problem& unsupported) {
  const Node* value = nullptr;
  for (const Layer& layer : owner.layers) {
    if (!layer.is_direct() && path_after(layer.below, unsupported.key)) {
      used_flags_.insert(layer.node);
      value = layer.node;
    } else if (const Node* entry =
                   layer.is_direct() ? layer.node->find(unsupported.key) : nullptr) {
      value = entry;
    }
  }
  if (value == nullptr) return;
  const bool is_bare_flag = value->is_null() && value->style == Node::Style::word;
  if (!is_bare_flag && spells_null(*value, TypeOf<bool>::value)) return;
  diagnostics_->error(value->origin, join_keys(owner.path, unsupported.key),
                      "is not supported: " + unsupported.message);
}

/// Gives each child what the layers say about it. Direct layers must be maps.
void Binder::pass_layers_down(Setting& setting) {
  std::map<std::string_view, Setting*> by_key;
  for (Setting& child : setting.children) by_key[child.key] = &child;
  for (const Layer& layer : setting.layers) {
    if (!layer.is_direct()) {
      const auto [child, rest] = step_into(setting, layer.below);
      if (child != nullptr) child->layers.push_back({.node = layer.node, .below = rest});
      continue;
    }
    for (const Node& entry : layer.node->children) {
      const auto found = by_key.find(entry.key);
      if (found != by_key.end()) found->second->layers.push_back({.node = &entry});
    }
  }
}

const Node& Binder::keep(Node node) { return kept_.emplace_back(std::move(node)); }

void Binder::fail(const Setting& setting, const Origin& origin, std::string_view message) {
  diagnostics_->error(origin, setting.path, message);
  throw Failure{};
}

}  // namespace composer::detail
