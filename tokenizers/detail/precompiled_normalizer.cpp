// SentencePiece's table of replacements, applied as Hugging Face applies it: to each grapheme if it
// is short, and otherwise to each character. SentencePiece itself takes the longest match.
#include <cstring>

#include <openssl/evp.h>
#include <utf8proc.h>

#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

constexpr size_t max_grapheme_bytes = 5;

/// Empty if the text is not Base64. Padding becomes zeros.
std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), text.size());
  bytes.resize(size < 0 ? 0 : size);
  return bytes;
}

size_t first_grapheme_size(std::string_view text) {
  if (text.size() > 1 && is_ascii(text[0]) && is_ascii(text[1])) {
    return text.starts_with("\r\n") ? 2 : 1;
  }
  size_t size = 0;
  utf8proc_int32_t state = 0;
  for (char32_t last = next_character(text, size); size < text.size();) {
    size_t end = size;
    const char32_t next = next_character(text, end);
    if (utf8proc_grapheme_break_stateful(last, next, &state)) break;
    last = next;
    size = end;
  }
  return size;
}

class Replacements {
 public:
  /// The size of a double-array trie, the trie, and then texts that end in a zero.
  explicit Replacements(const Section& table) {
    const std::string bytes = from_base64(table.text());
    uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    const bool fits = size > 0 && size % sizeof size == 0 && size <= bytes.size() - sizeof size;
    if (fits) texts_ = bytes.substr(sizeof size + size);
    if (!fits || !is_valid_utf8(texts_)) table.fail("is damaged; save the tokenizer again");
    units_.resize(size / sizeof size);
    std::memcpy(units_.data(), bytes.data() + sizeof size, size);
  }

  std::string operator()(std::string_view text) const {
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) {
      std::string_view grapheme = text.substr(0, first_grapheme_size(text));
      text.remove_prefix(grapheme.size());
      if (const auto whole =
              grapheme.size() <= max_grapheme_bytes ? find(grapheme) : std::nullopt) {
        result += *whole;
        continue;
      }
      for (; !grapheme.empty(); grapheme.remove_prefix(character_size(grapheme[0]))) {
        const std::string_view character = grapheme.substr(0, character_size(grapheme[0]));
        result += find(character).value_or(character);
      }
    }
    return result;
  }

 private:
  // The fields of a unit of the trie, as the library Darts-clone packs them.
  static uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }
  static uint32_t label_of(uint32_t unit) { return unit & 0x800000ff; }
  static uint32_t value_of(uint32_t unit) { return unit & 0x7fffffff; }
  static bool has_leaf(uint32_t unit) { return (unit & 0x100) != 0; }

  uint32_t unit_at(size_t node) const { return node < units_.size() ? units_[node] : 0; }

  /// What replaces the shortest start of the text that has a replacement.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = offset_of(units_[0]);
    for (const unsigned char byte : text) {
      const uint32_t unit = unit_at(node ^ byte);
      if (byte == 0 || label_of(unit) != byte) break;
      node ^= byte ^ offset_of(unit);
      if (!has_leaf(unit)) continue;
      const size_t start = value_of(unit_at(node));
      if (start >= texts_.size() || is_continuation(texts_[start])) break;
      return texts_.c_str() + start;
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string texts_;
};

}  // namespace

Normalizer read_precompiled_normalizer(const Section& section) {
  section.allow_only({"precompiled_charsmap"});
  return Replacements(section["precompiled_charsmap"]);
}

}  // namespace composer::detail
