#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/core/tokenizer.h>
#include <composer/datasets/detail/text/reading.h>
#include <composer/datasets/detail/text/token_file.h>
#include <composer/datasets/text_mixins.h>

namespace composer::detail {

/// The token files of a dataset, read as one. Text j of record i is text `i * texts + j`.
class Corpus {
 public:
  /// Finds the files, and tokenizes those that need it. `dataset` is for messages.
  Corpus(std::string_view dataset, const TextFiles& files, const Reading& reading);

  const std::shared_ptr<const Tokenizer>& tokenizer() const { return tokenizer_; }
  int64_t records() const { return first_texts_.back() / texts_per_record_; }
  int64_t tokens() const { return first_tokens_.back(); }
  bool pretokenized() const { return parts_.front().info().pretokenized; }
  /// Throws ConfigError if an id is not below `size`, the model's. `also` is one that is added.
  void check_vocabulary(int64_t size, int64_t also = 0) const;

  /// With its separator.
  Extent extent_of(int64_t text) const;
  int64_t text_at(int64_t token) const;
  void copy(int64_t first_token, std::span<int64_t> ids) const;

  /// Without its separator.
  int64_t length_of(int64_t text) const;
  /// The first `most` of those.
  std::vector<int64_t> ids_of(int64_t text, int64_t most) const;
  double label(int64_t record) const;

 private:
  void add(TokenFile part, const Reading& reading, const std::string& tokenizer_name);
  /// The part that holds a text, and the text's number there.
  std::pair<const TokenFile&, int64_t> locate(int64_t text) const;

  std::shared_ptr<const Tokenizer> tokenizer_;
  int64_t texts_per_record_;
  std::vector<TokenFile> parts_;
  /// Of each part, and then the totals.
  std::vector<int64_t> first_texts_{0};
  std::vector<int64_t> first_tokens_{0};
};

}  // namespace composer::detail
