// What `transformers` makes of a folder's files, as one tokenizer.json.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include <composer/core/tokenizer.h>
#include <composer/tokenizers/detail/files.h>

namespace composer::detail {

struct TokenizerDocument {
  /// Of the file that holds the vocabulary.
  std::string path;
  std::shared_ptr<const nlohmann::json> json;
  SpecialIds special_ids;
  /// The tokenizer_config.json that goes with it.
  std::string settings;
  /// Whether the settings ask for these around each text.
  bool asks_for_begin = false;
  bool asks_for_end = false;
};

/// The `tokenizer_class` that the files name, or else the `model_type`, or nothing.
std::string class_named_in(const TokenizerFiles& files);

/// A tokenizer_config.json that names the class and the special tokens.
std::string settings_text(std::string_view class_name, const SpecialIds& ids,
                          const std::function<std::string(int64_t)>& text_of_id);

/// Throws DataError if the settings give a SentencePiece model more tokens, or other special ones.
void require_settings_of(const TokenizerFiles& files, const Tokenizer& tokenizer,
                         const std::function<std::string(int64_t)>& text_of_id);

/// From tokenizer.json, or else GPT-2's or BERT's older files, and any of the other JSON files.
TokenizerDocument read_document(const TokenizerFiles& files);

/// What GPT-2's vocab.json and merges.txt, or BERT's vocab.txt, amount to.
std::shared_ptr<nlohmann::json> convert_older_files(const TokenizerFiles& files);

}  // namespace composer::detail
