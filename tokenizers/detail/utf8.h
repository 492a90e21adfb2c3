#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

COMPOSER_API bool is_valid_utf8(std::string_view bytes);

/// Puts U+FFFD for each broken sequence, as Python's `errors="replace"` does.
std::string repair_utf8(std::string_view bytes);

// The rest are for valid UTF-8.

inline bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

/// The bytes of the character that begins with this one.
inline size_t character_size(char first) {
  const auto byte = static_cast<unsigned char>(first);
  return byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

/// Reads the character at `place`, and steps past it.
inline char32_t next_character(std::string_view text, size_t& place) {
  const size_t size = character_size(text[place]);
  char32_t code = static_cast<unsigned char>(text[place++]);
  if (size > 1) code &= 0x7fU >> size;
  for (size_t i = 1; i < size; ++i) code = (code << 6) | (text[place++] & 0x3f);
  return code;
}

/// The last character of a text that has one.
inline std::string_view last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (is_continuation(text[start])) --start;
  return text.substr(start);
}

void append_character(std::string& text, char32_t code);

/// Unicode's White_Space.
inline bool is_white_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || code == 0xa0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200a) ||
         code == 0x2028 || code == 0x2029 || code == 0x202f || code == 0x205f || code == 0x3000;
}

}  // namespace composer::detail
