// One key of a configuration while it is being loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/node.h>

namespace composer::detail {

/// What one source says about a setting: its value, or that of a key below it.
struct Layer {
  const Node* node = nullptr;
  /// The dotted path from the setting down to the value. Only flags have one.
  std::string_view below;

  bool is_direct() const { return below.empty(); }
};

struct Setting {
  enum class State : uint8_t { unopened, opening, opened, settled, failed };

  std::string key;
  std::string path;
  size_t depth = 0;
  /// Where its value is written; for a default, where its nearest ancestor is.
  Origin origin;

  /// The member to fill. Values inside a free map or an `x-` key have none.
  Slot slot;
  /// Null for the root, a plugin and a free value. The items of a list share the list's.
  const FieldSpec* field = nullptr;
  /// In rising precedence: variable, file, flags.
  std::vector<Layer> layers;

  State state = State::unopened;
  /// Whether a source sets it, or it is part of a default plugin or list.
  bool is_given = false;
  bool is_preset = false;
  bool is_in_free_map = false;
  /// Of a field that has no effect.
  std::string default_text;
  /// Of a free value: the scalar, or which kind of container it is.
  const Node* free_value = nullptr;
  /// Of a struct. It owns the children's `field`.
  std::vector<FieldSpec> fields;
  std::vector<Setting> children;

  bool has_failed() const { return state == State::failed; }
  /// Whether this is a top-level `x-` key, which is only read when a reference names it.
  bool is_holder() const { return slot.type == nullptr && depth == 1; }
  /// The slot, or the value in it if it is an optional, which must not be empty.
  Slot value() const;
  /// The last value that is given for the setting itself, or null.
  const Node* top_value() const;

  Setting& add_child(std::string name, Slot member, const FieldSpec* spec);
  std::vector<std::string> child_keys() const;
};

/// The child that a dotted path starts with, or null; and the rest of the path.
std::pair<Setting*, std::string_view> step_into(Setting& setting, std::string_view path);

/// Every setting below this one, except those of `x-` keys.
std::vector<const Setting*> descendants(const Setting& setting);

}  // namespace composer::detail
