// The stages of a tokenizer.json, each read from its section. They take and give valid UTF-8, and
// any thread may call them. A reader refuses, by name, whatever it does not implement.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/core/tokenizer.h>
#include <composer/tokenizers/detail/section.h>

namespace composer::detail {

using Ids = std::vector<int64_t>;
/// The text of each id. That of an id which stands for nothing is empty.
using Vocabulary = std::vector<std::string>;

/// Empty if the text stays as it is.
using Normalizer = std::function<std::string(std::string_view)>;
Normalizer read_normalizer(const Section& section);
Normalizer read_bert_normalizer(const Section& section);
Normalizer read_precompiled_normalizer(const Section& section);

/// Cuts a text into words, and hands each over. Neither is ever empty.
using TakeText = std::function<void(std::string_view)>;
using PreTokenizer = std::function<void(std::string_view text, const TakeText& take)>;
PreTokenizer read_pre_tokenizer(const Section& section);

struct WordModel {
  Vocabulary vocabulary;
  /// Appends the word's ids.
  std::function<void(std::string_view word, Ids& ids)> encode;
};
WordModel read_bpe(const Section& model);
WordModel read_word_piece(const Section& model);
WordModel read_unigram(const Section& model);

using PostProcessor = std::function<Encoding(std::span<const int64_t> first,
                                             std::optional<std::span<const int64_t>> second)>;
PostProcessor read_post_processor(const Section& section, int64_t vocab_size);

/// Appends what a token stands for, which may be part of a character.
using Decoder = std::function<void(std::string_view token, bool is_first, std::string& bytes)>;
Decoder read_decoder(const Section& section);

}  // namespace composer::detail
