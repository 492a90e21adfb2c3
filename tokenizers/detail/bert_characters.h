// The classes of characters that BERT's stages tell apart. Hugging Face takes them from Unicode 8,
// so that a library with newer tables would give other ids.
#pragma once

namespace composer::detail {

/// Control, format and private characters, but not tabs and line ends.
bool is_dropped_by_bert(char32_t code);
bool is_chinese_to_bert(char32_t code);
bool is_punctuation_to_bert(char32_t code);
/// Marks that take no space.
bool is_accent_to_bert(char32_t code);
/// The other characters that decomposition puts in order.
bool is_ordered_by_bert(char32_t code);
bool is_decomposed_by_bert(char32_t code);

}  // namespace composer::detail
