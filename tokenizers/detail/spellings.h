// How tokens spell the bytes and spaces of a text, which pre-tokenizers and decoders both know.
#pragma once

#include <array>
#include <string>

#include <composer/tokenizers/detail/section.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {

/// GPT-2 spells a byte that prints as itself, and each other with the next character from U+0100.
inline constexpr auto byte_characters = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < characters.size(); ++byte) {
    const bool prints = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    characters[byte] = prints ? byte : spare++;
  }
  return characters;
}();

/// SentencePiece spells a space with a mark.
struct Metaspace {
  explicit Metaspace(const Section& section) : mark(section["replacement"].text()) {
    section.allow_only({"replacement", "str_rep", "add_prefix_space", "prepend_scheme", "split"});
    if (mark.size() != character_size(mark[0])) section["replacement"].refuse("one character");
    const std::string_view scheme = section["prepend_scheme"].text_or(
        section["add_prefix_space"].flag_or(true) ? "always" : "never");
    if (scheme != "always" && scheme != "never") {
      section["prepend_scheme"].refuse("always or never");
    }
    begins_text = scheme == "always";
    begins_word = section["split"].flag_or(true);
  }

  std::string mark;
  bool begins_text;
  bool begins_word;
};

}  // namespace composer::detail
