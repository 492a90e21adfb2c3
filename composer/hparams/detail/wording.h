// Pieces of error messages.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace composer::detail {

/// `'text'`, on one line and cut short if it is long.
std::string quote(std::string_view text);

/// `a, b or c`. A long list ends with how many more there are.
std::string either(std::span<const std::string> names);

/// The name of which `word` is most likely a misspelling, if any.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> names);

/// `did you mean 'a'?`, or else `use a, b or c`.
std::string suggest(std::string_view word, std::span<const std::string> names);

}  // namespace composer::detail
