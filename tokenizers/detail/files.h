#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace composer::detail {

struct TokenizerFile {
  std::string path;
  std::string bytes;
};

/// By the names below.
using TokenizerFiles = std::map<std::string_view, TokenizerFile, std::less<>>;

namespace file_names {
inline constexpr std::string_view tokenizer = "tokenizer.json";
inline constexpr std::string_view settings = "tokenizer_config.json";
inline constexpr std::string_view special_tokens = "special_tokens_map.json";
inline constexpr std::string_view added_tokens = "added_tokens.json";
inline constexpr std::string_view model_config = "config.json";
inline constexpr std::string_view bpe_vocabulary = "vocab.json";
inline constexpr std::string_view merges = "merges.txt";
inline constexpr std::string_view word_pieces = "vocab.txt";
inline constexpr std::string_view sentence_piece = "tokenizer.model";
}  // namespace file_names

/// A value of `tokenizer_class` in the settings.
inline constexpr std::string_view sentence_piece_class = "SentencePieceBackend";

/// SHA-256, in hexadecimal.
std::string digest_of(std::string_view bytes);

}  // namespace composer::detail
