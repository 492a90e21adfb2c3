#include <composer/hparams/detail/setting.h>

#include <composer/hparams/detail/flags.h>

namespace composer::detail {
namespace {

void collect(const Setting& setting, std::vector<const Setting*>& all) {
  for (const Setting& child : setting.children) {
    if (child.is_holder()) continue;
    all.push_back(&child);
    collect(child, all);
  }
}

/// The label of a list's only entry may be left out, as in `--learners.loss_name`.
bool is_key_of_only_entry(const Setting& list, std::string_view path) {
  const bool is_keyed = list.field != nullptr && !list.field->keyed_by.empty() &&
                        is_sequence(without_optional(*list.slot.type));
  return is_keyed && list.children.size() == 1 &&
         describe(list.children[0].slot).find(path.substr(0, path.find('.'))) != nullptr;
}

}  // namespace

Slot Setting::value() const {
  return slot.type->shape == Shape::optional ? items_of(slot).front() : slot;
}

const Node* Setting::top_value() const {
  const Node* top = nullptr;
  for (const Layer& layer : layers) {
    if (layer.is_direct()) top = layer.node;
  }
  return top;
}

Setting& Setting::add_child(std::string name, Slot member, const FieldSpec* spec) {
  std::string child_path = join_keys(path, name);
  children.push_back({.key = std::move(name),
                      .path = std::move(child_path),
                      .depth = depth + 1,
                      .origin = origin,
                      .slot = member,
                      .field = spec,
                      .is_preset = is_preset,
                      .is_in_free_map = is_in_free_map});
  return children.back();
}

std::vector<std::string> Setting::child_keys() const {
  std::vector<std::string> keys;
  keys.reserve(children.size());
  for (const Setting& child : children) keys.push_back(child.key);
  return keys;
}

std::pair<Setting*, std::string_view> step_into(Setting& setting, std::string_view path) {
  // A label may hold dots, so the longest key wins.
  std::pair<Setting*, std::string_view> best{nullptr, path};
  for (Setting& child : setting.children) {
    const auto rest = path_after(path, child.key);
    if (rest && rest->size() < best.second.size()) best = {&child, *rest};
  }
  if (best.first == nullptr && is_key_of_only_entry(setting, path)) {
    best.first = &setting.children.front();
  }
  return best;
}

std::vector<const Setting*> descendants(const Setting& setting) {
  std::vector<const Setting*> all;
  collect(setting, all);
  return all;
}

}  // namespace composer::detail
