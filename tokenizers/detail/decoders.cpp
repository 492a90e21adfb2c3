#include <algorithm>
#include <array>
#include <utility>

#include <composer/tokenizers/detail/spellings.h>
#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

/// The byte that each character spells, or -1.
constexpr auto character_bytes = [] {
  std::array<int, std::ranges::max(byte_characters) + 1> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[byte_characters[byte]] = byte;
  return bytes;
}();

/// In the order in which Hugging Face applies them to each token.
constexpr auto clean_ups =
    std::to_array<std::pair<std::string_view, std::string_view>>({{" .", "."},
                                                                  {" ?", "?"},
                                                                  {" !", "!"},
                                                                  {" ,", ","},
                                                                  {" ' ", "'"},
                                                                  {" n't", "n't"},
                                                                  {" 'm", "'m"},
                                                                  {" do not", " don't"},
                                                                  {" 's", "'s"},
                                                                  {" 've", "'ve"},
                                                                  {" 're", "'re"}});

/// Only from `start` on.
void replace_all(std::string& text, size_t start, std::string_view from, std::string_view to) {
  for (size_t place = text.find(from, start); place != std::string::npos;
       place = text.find(from, place + to.size())) {
    text.replace(place, from.size(), to);
  }
}

void join_with_spaces(std::string_view token, bool is_first, std::string& bytes) {
  bytes.append(is_first ? "" : " ").append(token);
}

void decode_byte_level(std::string_view token, bool /*is_first*/, std::string& bytes) {
  const size_t start = bytes.size();
  for (size_t place = 0; place < token.size();) {
    const char32_t code = next_character(token, place);
    if (code >= character_bytes.size() || character_bytes[code] < 0) {
      // An added token is plain text.
      bytes.erase(start).append(token);
      return;
    }
    bytes += static_cast<char>(character_bytes[code]);
  }
}

Decoder read_word_piece_decoder(const Section& section) {
  section.allow_only({"prefix", "cleanup"});
  return [prefix = std::string(section["prefix"].text_or("##")),
          cleans_up = section["cleanup"].flag_or(true)](std::string_view token, bool is_first,
                                                        std::string& bytes) {
    const size_t start = bytes.size();
    if (!is_first && token.starts_with(prefix)) {
      bytes += token.substr(prefix.size());
    } else {
      join_with_spaces(token, is_first, bytes);
    }
    if (!cleans_up) return;
    for (const auto& [from, to] : clean_ups) replace_all(bytes, start, from, to);
  };
}

Decoder read_metaspace_decoder(const Section& section) {
  return [spaces = Metaspace(section)](std::string_view token, bool is_first, std::string& bytes) {
    const size_t start = bytes.size();
    replace_all(bytes.append(token), start, spaces.mark, is_first && spaces.begins_text ? "" : " ");
  };
}

}  // namespace

Decoder read_decoder(const Section& section) {
  if (section.is_null()) return join_with_spaces;
  const std::string_view type = section["type"].text();
  if (type == "WordPiece") return read_word_piece_decoder(section);
  if (type == "Metaspace") return read_metaspace_decoder(section);
  if (type != "ByteLevel") section["type"].refuse("ByteLevel, Metaspace or WordPiece");
  // They mean something only to the pre-tokenizer of that name.
  section.allow_only({"add_prefix_space", "use_regex", "trim_offsets"});
  return decode_byte_level;
}

}  // namespace composer::detail
