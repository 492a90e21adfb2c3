#include <composer/tokenizers/detail/utf8.h>

#include <array>

#include <utf8proc.h>

namespace composer::detail {
namespace {

struct Sequence {
  size_t size;
  bool is_whole;
};

/// The longest start of `bytes` that could begin a character, and at least one byte.
Sequence first_sequence(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  if (first < 0xc2 || first > 0xf4) return {1, first < 0x80};
  // The second byte rules out overlong forms, surrogates and what lies beyond U+10FFFF.
  const unsigned char lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const unsigned char highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  const auto second = static_cast<unsigned char>(bytes.size() > 1 ? bytes[1] : 0);
  if (second < lowest || second > highest) return {1, false};
  const size_t whole = character_size(bytes[0]);
  size_t size = 2;
  while (size < whole && size < bytes.size() && is_continuation(bytes[size])) ++size;
  return {size, size == whole};
}

}  // namespace

bool is_valid_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Sequence sequence = first_sequence(bytes);
    if (!sequence.is_whole) return false;
    bytes.remove_prefix(sequence.size);
  }
  return true;
}

std::string repair_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const Sequence sequence = first_sequence(bytes);
    text += sequence.is_whole ? bytes.substr(0, sequence.size) : "\uFFFD";
    bytes.remove_prefix(sequence.size);
  }
  return text;
}

void append_character(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

}  // namespace composer::detail
