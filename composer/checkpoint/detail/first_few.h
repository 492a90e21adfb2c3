#pragma once

#include <span>
#include <string>

#include <fmt/ranges.h>

namespace composer::detail {

/// A list that is short enough for a message.
inline std::string first_few(std::span<const std::string> items) {
  constexpr size_t shown = 5;
  if (items.size() <= shown) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.first(shown), ", "), items.size() - shown);
}

}  // namespace composer::detail
