#include <composer/tokenizers/detail/characters.h>

#include <algorithm>
#include <span>

#include <utf8proc.h>

#include <composer/tokenizers/detail/character_tables.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

namespace tables = character_tables;

bool is_in(std::span<const char32_t> edges, char32_t code) {
  return code >= edges.front() && (std::ranges::upper_bound(edges, code) - edges.begin()) % 2 == 1;
}

}  // namespace

bool is_dropped_by_bert(char32_t code) { return is_in(tables::dropped, code); }
bool is_chinese_to_bert(char32_t code) { return is_in(tables::chinese, code); }
bool is_accent_to_bert(char32_t code) { return is_in(tables::accents, code); }
bool is_mark(char32_t code) { return is_in(tables::marks, code); }

bool is_punctuation_to_bert(char32_t code) {
  // Most text is spared the search.
  return (code < 'a' || code > 'z') && is_in(tables::punctuation, code);
}

int combining_class(char32_t code) {
  return is_in(tables::ordered, code) ? utf8proc_get_property(code)->combining_class : 0;
}

bool is_decomposed(char32_t code, bool compatibly) {
  return is_in(tables::decomposed, code) || (compatibly && is_in(tables::compatible, code));
}

void append_lowercase(std::string& text, char32_t code) {
  // The one capital whose small letter is two characters.
  if (code == U'\u0130') {
    text += "i\u0307";
  } else {
    append_character(text, utf8proc_tolower(code));
  }
}

}  // namespace composer::detail
