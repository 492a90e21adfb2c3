#include <composer/tokenizers/detail/bert_characters.h>

#include <algorithm>
#include <span>

#include <composer/tokenizers/detail/bert_tables.h>

namespace composer::detail {
namespace {

bool is_in(std::span<const char32_t> edges, char32_t code) {
  return (std::ranges::upper_bound(edges, code) - edges.begin()) % 2 == 1;
}

}  // namespace

bool is_dropped_by_bert(char32_t code) { return is_in(bert_tables::dropped, code); }
bool is_chinese_to_bert(char32_t code) { return is_in(bert_tables::chinese, code); }
bool is_accent_to_bert(char32_t code) { return is_in(bert_tables::accents, code); }
bool is_ordered_by_bert(char32_t code) { return is_in(bert_tables::ordered, code); }
bool is_decomposed_by_bert(char32_t code) { return is_in(bert_tables::decomposed, code); }

bool is_punctuation_to_bert(char32_t code) {
  // Most text is spared the search.
  return (code < 'a' || code > 'z') && is_in(bert_tables::punctuation, code);
}

}  // namespace composer::detail
