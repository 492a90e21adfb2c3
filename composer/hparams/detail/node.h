// The tree that YAML, flags and variables are read into, and that dumps are written from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace composer::detail {

/// Where a value was written. Errors are sorted in this order.
struct Origin {
  enum class Source : uint8_t { file, flag, variable };

  Source source = Source::file;
  /// Of the file, flag or variable.
  std::string name;
  /// From 1, or 0 if there is none.
  int line = 0;

  std::string to_string() const;

  auto operator<=>(const Origin&) const = default;
};

/// A value, with no sharing: each use of an anchor is a copy.
struct Node {
  enum class Kind : uint8_t { null, scalar, list, map };
  enum class Style : uint8_t {
    plain,
    /// Text, even if it looks like a number or null.
    quoted,
    /// From a flag or variable. It is YAML only if its key takes a list or map.
    word,
  };

  Kind kind = Kind::null;
  Style style = Style::plain;
  /// Whether a `${` in the text is just those two characters.
  bool resolved = false;
  /// Its name in the map that holds it.
  std::string key;
  std::string text;
  std::vector<Node> children;
  Origin origin;
  /// For templates: the lines above the key, and the words after the value.
  std::string comment;
  std::string remark;

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }

  /// The entry of a map, or null.
  const Node* find(std::string_view name) const;
  void add(std::string name, Node child);

  /// For messages: `'text'`, `a list`, `a map` or `null`.
  std::string summary() const;
};

/// Makes the children's keys differ, as `number_repeats` does.
void number_repeated_keys(Node& map);

}  // namespace composer::detail
