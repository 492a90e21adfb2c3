#pragma once

#include <algorithm>
#include <string>

namespace composer::cli {

/// A file's text must not be able to steer the terminal.
inline std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' && c != '\n'; }, '?');
  return text;
}

}  // namespace composer::cli
