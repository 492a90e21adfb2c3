#pragma once

#include <string>
#include <string_view>

namespace composer::cli {

/// `from` must not be empty.
inline std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t place = 0; (place = text.find(from, place)) != std::string::npos;
       place += to.size()) {
    text.replace(place, from.size(), to);
  }
  return text;
}

}  // namespace composer::cli
