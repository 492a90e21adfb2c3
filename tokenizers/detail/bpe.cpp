// Byte-pair encoding: a word's characters are merged, the pair of the lowest rank first.
#include <algorithm>
#include <queue>
#include <unordered_map>
#include <utility>

#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/trie.h>
#include <composer/tokenizers/detail/utf8.h>
#include <composer/tokenizers/detail/vocabulary.h>

namespace composer::detail {
namespace {

/// Written as "left right", or as a list of the two.
std::pair<std::string_view, std::string_view> halves_of(const Section& merge) {
  if (merge.is_list() && merge.size() == 2) return {merge.at(0).text(), merge.at(1).text()};
  const std::string_view text = merge.text();
  if (std::ranges::count(text, ' ') != 1) merge.fail("is not two tokens; save the tokenizer again");
  return {text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1)};
}

class Bpe {
 public:
  Bpe(const Section& model, const Vocabulary& vocabulary)
      : fuses_unknowns_(model["fuse_unk"].flag_or(false)),
        takes_whole_words_(model["ignore_merges"].flag_or(false)) {
    const TokenIds ids(vocabulary);
    if (const Section name = model["unk_token"]; !name.is_null()) {
      unknown_ = ids.at(name.text(), name);
    }
    merges_.reserve(model["merges"].size());
    int32_t rank = 0;
    model["merges"].for_each_item([&](const Section& merge) {
      const auto [left, right] = halves_of(merge);
      const int32_t merged = ids.at(std::string(left).append(right), merge);
      merges_[key_of(ids.at(left, merge), ids.at(right, merge))] = {rank++, merged};
    });
    std::vector<Trie::Entry> entries;
    for (int32_t id = 0; id < std::ssize(vocabulary); ++id) {
      const std::string& token = vocabulary[id];
      if (takes_whole_words_ || token.size() == character_size(token[0])) {
        entries.push_back({token, id});
      }
    }
    unmerged_ = Trie(std::move(entries));
  }

  void operator()(std::string_view word, Ids& ids) const {
    if (const auto whole = takes_whole_words_ ? unmerged_id(word) : std::nullopt) {
      ids.push_back(*whole);
      return;
    }
    std::vector<Symbol> symbols = characters_of(word);
    merge_all(symbols);
    for (const Symbol& symbol : symbols) {
      if (symbol.id != merged_away) ids.push_back(symbol.id);
    }
  }

 private:
  static constexpr int32_t merged_away = -1;

  struct Merge {
    int32_t rank;
    int32_t id;
  };
  /// In a linked list, whose ends point outside it.
  struct Symbol {
    int32_t id;
    int64_t previous;
    int64_t next;
  };

  static uint64_t key_of(uint32_t left, uint32_t right) { return (uint64_t{left} << 32) | right; }

  std::optional<int32_t> unmerged_id(std::string_view text) const {
    const auto prefix = unmerged_.longest_prefix(text);
    return prefix && prefix->size == text.size() ? std::optional(prefix->id) : std::nullopt;
  }

  /// Without an unknown token, a character that the vocabulary lacks is dropped.
  std::vector<Symbol> characters_of(std::string_view word) const {
    std::vector<Symbol> symbols;
    symbols.reserve(word.size());
    bool follows_unknown = false;
    for (; !word.empty(); word.remove_prefix(character_size(word[0]))) {
      const auto known = unmerged_id(word.substr(0, character_size(word[0])));
      if (known || (unknown_ && !(fuses_unknowns_ && follows_unknown))) {
        const int64_t place = std::ssize(symbols);
        symbols.push_back({known ? *known : *unknown_, place - 1, place + 1});
      }
      follows_unknown = !known;
    }
    return symbols;
  }

  /// Of the symbol at `left` with the next one.
  const Merge* merge_at(const std::vector<Symbol>& symbols, int64_t left) const {
    if (left < 0 || symbols[left].next == std::ssize(symbols)) return nullptr;
    const auto found = merges_.find(key_of(symbols[left].id, symbols[symbols[left].next].id));
    return found == merges_.end() ? nullptr : &found->second;
  }

  /// With a heap, so that a long word takes n log n.
  void merge_all(std::vector<Symbol>& symbols) const {
    using RankAndPlace = std::pair<int32_t, int64_t>;
    std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> candidates;
    const auto consider = [&](int64_t place) {
      if (const Merge* merge = merge_at(symbols, place)) candidates.emplace(merge->rank, place);
    };
    for (int64_t place = 0; place < std::ssize(symbols); ++place) consider(place);
    while (!candidates.empty()) {
      const auto [rank, place] = candidates.top();
      candidates.pop();
      const Merge* merge = merge_at(symbols, place);
      // Another merge may have taken either half since.
      if (merge == nullptr || merge->rank != rank) continue;
      Symbol& left = symbols[place];
      Symbol& right = symbols[left.next];
      left.id = merge->id;
      left.next = right.next;
      right.id = merged_away;
      if (left.next < std::ssize(symbols)) symbols[left.next].previous = place;
      consider(left.previous);
      consider(place);
    }
  }

  bool fuses_unknowns_;
  bool takes_whole_words_;
  std::optional<int32_t> unknown_;
  std::unordered_map<uint64_t, Merge> merges_;
  /// The tokens that need no merge.
  Trie unmerged_;
};

}  // namespace

WordModel read_bpe(const Section& model) {
  model.allow_only({"vocab", "merges", "dropout", "unk_token", "fuse_unk", "byte_fallback",
                    "ignore_merges", "continuing_subword_prefix", "end_of_word_suffix"});
  if (const Section dropout = model["dropout"]; !dropout.is_null() && dropout.number() != 0) {
    dropout.refuse("none");
  }
  if (model["byte_fallback"].flag_or(false)) {
    model["byte_fallback"].refuse("false, or name the SentencePiece .model file itself");
  }
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[key].text_or("").empty()) model[key].refuse("none");
  }
  WordModel result{read_vocabulary(model["vocab"])};
  result.encode = Bpe(model, result.vocabulary);
  return result;
}

}  // namespace composer::detail
