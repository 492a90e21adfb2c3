#include <composer/datasets/detail/text/cuts.h>

#include <vector>

#include <composer/datasets/detail/text/text_input.h>

namespace composer::detail {
namespace {

/// On each side of a cut: far more than a token, or the word around it, spans.
constexpr size_t context_bytes = 256;
constexpr size_t searched_bytes = 4096;
constexpr int tries_of_a_kind = 64;

size_t character_at(std::string_view text, size_t place) {
  while (is_continuation_byte(text[place])) --place;
  return place;
}

bool keeps_ids(const Tokenizer& tokenizer, std::string_view text, Cut cut) {
  const size_t first = character_at(text, cut.end - context_bytes);
  const size_t last = character_at(text, cut.resume + context_bytes);
  const auto encode = [&](size_t begin, size_t end) {
    return tokenizer.encode(text.substr(begin, end - begin));
  };
  std::vector<int64_t> apart = encode(first, cut.end);
  for (const int64_t id : encode(cut.resume, last)) apart.push_back(id);
  return apart == encode(first, last);
}

}  // namespace

Cut find_cut(const Tokenizer& tokenizer, std::string_view text) {
  const size_t last = character_at(text, text.size() - (2 * context_bytes));
  for (const bool at_spaces : {true, false}) {
    int tries = 0;
    for (size_t place = last; place > last - searched_bytes && tries < tries_of_a_kind; --place) {
      const bool is_space = text[place] == ' ' || text[place] == '\n';
      if (is_space != at_spaces || is_continuation_byte(text[place])) continue;
      ++tries;
      if (keeps_ids(tokenizer, text, {place, place})) return {place, place};
      // SentencePiece puts a space before each text, which then stands for this one.
      if (is_space && keeps_ids(tokenizer, text, {place, place + 1})) return {place, place + 1};
    }
  }
  return {last, last};
}

}  // namespace composer::detail
