#include <composer/tokenizers/detail/added_tokens.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <composer/tokenizers/detail/regex.h>
#include <composer/tokenizers/detail/utf8.h>
#include <composer/tokenizers/detail/vocabulary.h>

namespace composer::detail {
namespace {

bool touches_word(std::string_view before, std::string_view after) {
  static const Regex word(fmt::format("[{}]", word_characters));
  return (!before.empty() && word.find(last_character(before))) ||
         (!after.empty() && word.find(after.substr(0, character_size(after[0]))));
}

bool begins_with_space(std::string_view text) {
  size_t place = 0;
  return !text.empty() && is_white_space(next_character(text, place));
}

std::string_view without_space_at_end(std::string_view text) {
  while (!text.empty() && begins_with_space(last_character(text))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

}  // namespace

std::vector<AddedToken> read_added_tokens(const Section& list, Vocabulary& vocabulary) {
  std::vector<AddedToken> tokens;
  if (list.is_null()) return tokens;
  // The ids hold views, which growth would invalidate.
  vocabulary.reserve(vocabulary.size() + list.size());
  const TokenIds ids(vocabulary);
  list.for_each_item([&](const Section& item) {
    item.allow_only({"id", "content", "special", "normalized", "single_word", "lstrip", "rstrip"});
    const bool is_special = item["special"].flag_or(false);
    AddedToken token{.text = std::string(item["content"].text()),
                     .id = item["id"].index(),
                     .is_special = is_special,
                     .is_normalized = item["normalized"].flag_or(!is_special),
                     .is_whole_word = item["single_word"].flag_or(false),
                     .takes_space_before = item["lstrip"].flag_or(false),
                     .takes_space_after = item["rstrip"].flag_or(false)};
    if (token.text.empty()) item["content"].fail("is empty; remove the token");
    // Hugging Face would number it so, whatever the file says.
    const int32_t due = ids.find(token.text).value_or(vocabulary.size());
    if (token.id != due) {
      item["id"].fail(fmt::format("is {}, but '{}' has the id {}; save the tokenizer again",
                                  token.id, token.text, due));
    }
    if (due == std::ssize(vocabulary)) vocabulary.push_back(token.text);
    tokens.push_back(std::move(token));
  });
  return tokens;
}

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<Trie::Entry> entries;
  entries.reserve(tokens_.size());
  for (const AddedToken& token : tokens_) {
    entries.push_back({token.text, static_cast<int32_t>(entries.size())});
    begins_token_[static_cast<unsigned char>(token.text[0])] = true;
  }
  trie_ = Trie(std::move(entries));
}

void AddedTokenFinder::split(std::string_view text, Ids& ids, const TakeText& take) const {
  size_t done = 0;
  for (size_t place = 0; place < text.size() && !tokens_.empty();) {
    const bool may_begin = begins_token_[static_cast<unsigned char>(text[place])];
    const auto match = may_begin ? trie_.longest_prefix(text.substr(place)) : std::nullopt;
    const size_t begin = place;
    place += match ? match->size : 1;
    if (!match) continue;
    const AddedToken& token = tokens_[match->id];
    if (token.is_whole_word && touches_word(text.substr(0, begin), text.substr(place))) continue;

    std::string_view before = text.substr(done, std::max(begin, done) - done);
    if (token.takes_space_before) before = without_space_at_end(before);
    if (!before.empty()) take(before);
    ids.push_back(token.id);
    done = place;
    while (token.takes_space_after && begins_with_space(text.substr(done))) {
      done += character_size(text[done]);
    }
  }
  if (done < text.size()) take(text.substr(done));
}

}  // namespace composer::detail
