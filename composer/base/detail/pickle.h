// Reads Python's pickles as data. Nothing is imported or called: an object is kept as a record of
// how Python would build it.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// A node of a Pickle's tree. Members that its kind does not use are empty.
struct COMPOSER_API PickleValue {
  enum class Kind : uint8_t {
    none,
    boolean,  ///< `integer` is 0 or 1.
    integer,
    real,
    bytes,   ///< In `text`. Also a bytearray, and Python 2's str.
    string,  ///< In `text`, as UTF-8.
    tuple,   ///< In `items`, as are the next two.
    list,
    set,
    dict,        ///< In `entries`.
    global,      ///< A class or function; `text` is `module.name`.
    object,      ///< `callable` applied to `arguments`, then given `items`, `entries` and `state`.
    persistent,  ///< Something stored outside the pickle, which `arguments` identifies.
  };

  Kind kind = Kind::none;
  int64_t integer = 0;
  double real = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
  std::vector<std::pair<const PickleValue*, const PickleValue*>> entries;
  const PickleValue* callable = nullptr;
  const PickleValue* arguments = nullptr;
  const PickleValue* state = nullptr;

  /// The entry whose key is this string or these bytes, or null.
  const PickleValue* find(std::string_view key) const;
  /// Whether this is an object made by the global `name` from that many arguments.
  bool is_call(std::string_view name, size_t argument_count) const;
};

/// Owns a tree of values. It has no cycles, and keeps within the limits even if each reference to
/// a shared value is counted as a copy, so it is safe to walk recursively.
class COMPOSER_API Pickle {
 public:
  static constexpr int max_depth = 100;
  /// Limits both the values and the opcodes.
  static constexpr int64_t max_size = 2'000'000;

  /// Reads the pickle, of protocol 2 to 5, that `bytes` starts with. Throws a DataError that names
  /// `file`.
  Pickle(std::string bytes, std::string_view file);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }

 private:
  /// The source, then any text that is not found in it as is.
  std::deque<std::string> texts_;
  std::deque<PickleValue> values_;
  const PickleValue* root_ = nullptr;
};

/// The integer in up to 8 bytes.
COMPOSER_API int64_t from_little_endian(std::string_view bytes, bool is_signed);

}  // namespace composer::detail
