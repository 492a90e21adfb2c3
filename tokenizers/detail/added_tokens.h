#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/trie.h>

namespace composer::detail {

/// A token that is looked for in the text before that is cut into words.
struct AddedToken {
  std::string text;
  int32_t id;
  bool is_special;
  /// It is looked for after the normalizer, and is normalized itself.
  bool is_normalized;
  bool is_whole_word;
  bool takes_space_before;
  bool takes_space_after;
};

/// Also extends the vocabulary by those that it lacks.
std::vector<AddedToken> read_added_tokens(const Section& list, Vocabulary& vocabulary);

class AddedTokenFinder {
 public:
  explicit AddedTokenFinder(std::vector<AddedToken> tokens = {});

  /// In order, appends the id of each token and hands over the text between them. Of tokens that
  /// overlap, the leftmost wins, and then the longest.
  void split(std::string_view text, Ids& ids, const TakeText& take) const;

 private:
  std::vector<AddedToken> tokens_;
  /// Gives places in `tokens_`.
  Trie trie_;
  std::array<bool, 256> begins_token_{};
};

}  // namespace composer::detail
