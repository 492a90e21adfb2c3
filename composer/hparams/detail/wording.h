// Pieces of messages and help.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// With control characters escaped, and cut short after about `longest` bytes.
std::string one_line(std::string_view text, size_t longest);

/// Lines of at most `width` characters, unless a word is longer, each starting with `indent`.
std::string wrap(std::string_view text, std::string_view indent, size_t width);

/// `'text'`, on one line and cut short if it is long.
COMPOSER_API std::string quote(std::string_view text);

/// `a, b or c`. A long list ends with how many more there are.
std::string either(std::span<const std::string> names);

/// The name of which `word` is most likely a misspelling, if any.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> names);

/// `did you mean 'a'?`, or else `use a, b or c`.
COMPOSER_API std::string suggest(std::string_view word, std::span<const std::string> names);

}  // namespace composer::detail
