// What `describe` says about a struct, and how the parts of a value are named.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/detail/any_choice.h>
#include <composer/hparams/detail/type.h>

namespace composer::detail {

struct Limit {
  double value;
  bool inclusive;
};

struct Range {
  std::optional<Limit> low;
  std::optional<Limit> high;

  bool contains(double value) const;
  /// `at least 0 and below 1`, or nothing.
  std::string to_string() const;
};

struct FieldSpec {
  std::string key;
  Slot slot;
  std::string help;
  Range range;
  bool required = false;
  bool ignored = false;
  std::optional<TimeUnit> bare_unit;
  std::string keyed_by;
  std::optional<std::string> no_effect;
};

struct Problem {
  std::string key;
  std::string message;
};

struct Description {
  /// Whether the checks that are functions run.
  bool runs_rules = false;
  /// A deque, since each Field points at its entry.
  std::deque<FieldSpec> fields;
  std::vector<Slot> mixins;
  std::vector<Problem> unsupported;
  std::vector<Problem> failed_checks;

  const FieldSpec* find(std::string_view key) const;
};

Description describe(Slot structure, bool runs_rules = false);

template <class T>
T& value_in(Slot slot) {
  return *static_cast<T*>(slot.address);
}

inline bool is_scalar(const Type& type) { return type.shape <= Shape::enumeration; }
inline bool is_text(const Type& type) {
  return type.shape == Shape::string || type.shape == Shape::path;
}
inline bool is_nullable(const Type& type) {
  return type.shape == Shape::optional || type.shape == Shape::list ||
         type.shape == Shape::choice || type.shape == Shape::free_map;
}
inline bool is_plugin_list(const Type& type) {
  return type.shape == Shape::list && type.item->shape == Shape::choice;
}
inline bool is_sequence(const Type& type) {
  return type.shape == Shape::list || type.shape == Shape::array;
}
inline const Type& without_optional(const Type& type) {
  return *(type.shape == Shape::optional ? type.item : &type);
}
/// The type inside any optionals, lists and arrays.
const Type& innermost(const Type& type);

inline AnyChoice& choice_in(Slot slot) { return slot.type->choice(slot.address); }
/// The items of an optional, list or array.
std::vector<Slot> items_of(Slot slot);
/// Empties a value whose type `is_nullable`.
void clear(Slot slot);

/// The text of the field by which a list's struct is keyed.
std::string label_of(Slot structure, std::string_view key);
/// Gives the plugins of a list different keys: repeats become `name+1`, `name+2`, ...
std::vector<std::string> number_repeats(std::vector<std::string> keys);
/// What a dotted path calls each item of a list: its plugin, its label or its position.
std::vector<std::string> item_keys(Slot list, const FieldSpec& field);

/// `a.b`, or whichever of the two is not empty.
std::string join_keys(std::string_view path, std::string_view key);

}  // namespace composer::detail
