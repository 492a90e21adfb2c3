#include <composer/hparams/detail/description.h>

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

std::string label_of(Slot structure, std::string_view key) {
  const Description description = describe(structure);
  const FieldSpec* label = description.find(key);
  if (label == nullptr || !is_scalar(*label->slot.type)) {
    throw Error("keyed_by names '{}', which is not a plain field of the list's items", key);
  }
  return scalar_text(label->slot);
}

bool Range::contains(double value) const {
  const bool high_enough = !low || (low->inclusive ? value >= low->value : value > low->value);
  const bool low_enough = !high || (high->inclusive ? value <= high->value : value < high->value);
  return high_enough && low_enough;
}

std::string Range::to_string() const {
  std::string text;
  if (low) text += fmt::format("{} {}", low->inclusive ? "at least" : "above", low->value);
  if (low && high) text += " and ";
  if (high) text += fmt::format("{} {}", high->inclusive ? "at most" : "below", high->value);
  return text;
}

const FieldSpec* Description::find(std::string_view key) const {
  const auto found = std::ranges::find(fields, key, &FieldSpec::key);
  return found == fields.end() ? nullptr : &*found;
}

Description describe(Slot structure, bool runs_rules) {
  Description description{.runs_rules = runs_rules};
  Schema schema(description);
  structure.type->describe(structure.address, schema);
  return description;
}

const Type& innermost(const Type& type) {
  const Type* inner = &type;
  while (inner->item != nullptr) inner = inner->item;
  return *inner;
}

std::vector<Slot> items_of(Slot slot) {
  std::vector<Slot> items(slot.type->size(slot.address));
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = {slot.type->item, slot.type->at(slot.address, i)};
  }
  return items;
}

void clear(Slot slot) {
  if (slot.type->shape == Shape::choice) {
    choice_in(slot) = {};
  } else if (slot.type->shape == Shape::free_map) {
    value_in<FreeMap>(slot) = {};
  } else {
    slot.type->reset(slot.address, 0);
  }
}

std::vector<std::string> number_repeats(std::vector<std::string> keys) {
  std::set<std::string> taken(keys.begin(), keys.end());
  std::map<std::string, int> last_numbers;
  for (std::string& key : keys) {
    const auto [last, is_first] = last_numbers.try_emplace(key, 0);
    if (is_first) continue;
    do {
      key = fmt::format("{}+{}", last->first, ++last->second);
    } while (!taken.insert(key).second);
  }
  return keys;
}

std::vector<std::string> item_keys(Slot list, const FieldSpec& field) {
  const Shape shape = list.type->item->shape;
  std::vector<std::string> keys;
  for (const Slot item : items_of(list)) {
    std::string key;
    if (shape == Shape::choice) key = choice_in(item).key();
    if (shape == Shape::structure && !field.keyed_by.empty()) key = label_of(item, field.keyed_by);
    keys.push_back(key.empty() ? std::to_string(keys.size()) : key);
  }
  return number_repeats(std::move(keys));
}

std::string join_keys(std::string_view path, std::string_view key) {
  return fmt::format("{}{}{}", path, path.empty() || key.empty() ? "" : ".", key);
}

}  // namespace composer::detail
