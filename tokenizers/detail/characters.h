// Classes of characters, as Hugging Face's tokenizers see them. It takes them from Unicode 8 and 9,
// so that a library with newer tables would give other ids.
#pragma once

#include <string>

namespace composer::detail {

/// Control, format and private characters, but not tabs and line ends.
bool is_dropped_by_bert(char32_t code);
bool is_chinese_to_bert(char32_t code);
bool is_punctuation_to_bert(char32_t code);
/// Marks that take no space.
bool is_accent_to_bert(char32_t code);
bool is_mark(char32_t code);

/// By which a run of marks is put in order. It is 0 for a character that stays in place.
int combining_class(char32_t code);
/// Whether NFD changes it, or with `compatibly` NFKD.
bool is_decomposed(char32_t code, bool compatibly);

void append_lowercase(std::string& text, char32_t code);

}  // namespace composer::detail
