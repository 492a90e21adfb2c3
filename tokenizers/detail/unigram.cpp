// Unigram: a word is cut into the tokens whose scores have the highest sum. SentencePiece's own
// library sums in single precision, and so cuts some words otherwise than Hugging Face does.
#include <algorithm>
#include <utility>

#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/trie.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

/// How far an unknown character scores below the worst token.
constexpr double unknown_penalty = 10;

struct Unigram {
  Trie tokens;
  std::vector<double> scores;
  int32_t unknown;
  double unknown_score;

  /// The best cut of the word up to some byte.
  struct Cut {
    double score = 0;
    /// Its last token. None has been found while the size is 0.
    Trie::Prefix last{};
  };

  void operator()(std::string_view word, Ids& ids) const {
    std::vector<Cut> best(word.size() + 1);
    for (size_t place = 0; place < word.size(); place += character_size(word[place])) {
      const auto consider = [&](Trie::Prefix token, double score) {
        const Cut cut{best[place].score + score, token};
        Cut& rival = best[place + token.size];
        if (rival.last.size == 0 || cut.score > rival.score) rival = cut;
      };
      const size_t character = character_size(word[place]);
      bool is_known = false;
      tokens.for_each_prefix(word.substr(place), [&](Trie::Prefix token) {
        consider(token, scores[token.id]);
        is_known |= token.size == character;
      });
      if (!is_known) consider({character, unknown}, unknown_score);
    }
    const size_t start = ids.size();
    for (size_t end = word.size(); end > 0; end -= best[end].last.size) {
      const int32_t id = best[end].last.id;
      if (id != unknown || ids.size() == start || ids.back() != unknown) ids.push_back(id);
    }
    std::reverse(ids.begin() + start, ids.end());
  }
};

}  // namespace

WordModel read_unigram(const Section& model) {
  model.allow_only({"vocab", "unk_id", "byte_fallback"});
  if (model["byte_fallback"].flag_or(false)) {
    model["byte_fallback"].refuse("false, or name the SentencePiece .model file itself");
  }
  WordModel result;
  std::vector<double> scores;
  std::vector<Trie::Entry> entries;
  model["vocab"].for_each_item([&](const Section& token) {
    entries.push_back({token.at(0).text(), static_cast<int32_t>(entries.size())});
    scores.push_back(token.at(1).number());
    result.vocabulary.emplace_back(entries.back().text);
  });
  const int32_t unknown = model["unk_id"].index();
  if (unknown >= std::ssize(scores)) model["unk_id"].fail("is beyond the vocabulary; correct it");
  const double unknown_score = std::ranges::min(scores) - unknown_penalty;
  result.encode = Unigram{Trie(std::move(entries)), std::move(scores), unknown, unknown_score};
  return result;
}

}  // namespace composer::detail
