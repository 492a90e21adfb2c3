// WordPiece: a word is cut into the longest tokens, from the left.
#include <algorithm>
#include <utility>

#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/trie.h>
#include <composer/tokenizers/detail/utf8.h>
#include <composer/tokenizers/detail/vocabulary.h>

namespace composer::detail {
namespace {

/// The tokens that begin with `prefix`, without it.
Trie tokens_after(std::string_view prefix, const Vocabulary& vocabulary) {
  std::vector<Trie::Entry> entries;
  for (int32_t id = 0; id < std::ssize(vocabulary); ++id) {
    const std::string_view token = vocabulary[id];
    if (token.starts_with(prefix)) entries.push_back({token.substr(prefix.size()), id});
  }
  return Trie(std::move(entries));
}

struct WordPiece {
  Trie first_pieces;
  Trie later_pieces;
  int32_t unknown;
  int32_t max_characters;

  void operator()(std::string_view word, Ids& ids) const {
    const size_t start = ids.size();
    if (std::ssize(word) - std::ranges::count_if(word, is_continuation) <= max_characters) {
      for (auto piece = first_pieces.longest_prefix(word); piece;
           piece = later_pieces.longest_prefix(word)) {
        ids.push_back(piece->id);
        word.remove_prefix(piece->size);
      }
    }
    if (word.empty()) return;
    ids.resize(start);
    ids.push_back(unknown);
  }
};

}  // namespace

WordModel read_word_piece(const Section& model) {
  model.allow_only({"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  WordModel result{read_vocabulary(model["vocab"])};
  const Vocabulary& vocabulary = result.vocabulary;
  result.encode = WordPiece{tokens_after("", vocabulary),
                            tokens_after(model["continuing_subword_prefix"].text(), vocabulary),
                            TokenIds(vocabulary).at(model["unk_token"].text(), model["unk_token"]),
                            model["max_input_chars_per_word"].index()};
  return result;
}

}  // namespace composer::detail
