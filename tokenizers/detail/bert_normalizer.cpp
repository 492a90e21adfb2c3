#include <algorithm>

#include <composer/tokenizers/detail/characters.h>
#include <composer/tokenizers/detail/normal_forms.h>
#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

bool is_plain(char byte) { return byte >= ' ' && byte <= '~'; }

struct BertNormalizer {
  bool cleans;
  bool spaces_chinese;
  bool lowercases;
  bool strips_accents;

  std::string operator()(std::string_view text) const {
    std::string result;
    result.reserve(text.size());
    for (size_t place = 0; place < text.size();) {
      if (is_plain(text[place])) {
        const char letter = text[place++];
        const bool is_lowered = lowercases && letter >= 'A' && letter <= 'Z';
        result += is_lowered ? static_cast<char>(letter - 'A' + 'a') : letter;
        continue;
      }
      // No mark moves past a plain character, so each stretch between them stands alone.
      const std::string_view stretch(text.begin() + place,
                                     std::find_if(text.begin() + place, text.end(), is_plain));
      append(cleaned(stretch), result);
      place += stretch.size();
    }
    return result;
  }

  std::u32string cleaned(std::string_view text) const {
    std::u32string codes;
    for (size_t place = 0; place < text.size();) {
      const char32_t code = next_character(text, place);
      if (cleans && is_dropped_by_bert(code)) continue;
      if (spaces_chinese && is_chinese_to_bert(code)) {
        codes += {U' ', code, U' '};
      } else {
        codes += cleans && is_white_space(code) ? U' ' : code;
      }
    }
    return strips_accents ? decomposed(codes, /*compatibly=*/false) : codes;
  }

  void append(std::u32string_view codes, std::string& result) const {
    for (const char32_t code : codes) {
      if (strips_accents && is_accent_to_bert(code)) continue;
      (lowercases ? append_lowercase : append_character)(result, code);
    }
  }
};

}  // namespace

Normalizer read_bert_normalizer(const Section& section) {
  section.allow_only({"clean_text", "handle_chinese_chars", "lowercase", "strip_accents"});
  BertNormalizer normalizer{.cleans = section["clean_text"].flag_or(true),
                            .spaces_chinese = section["handle_chinese_chars"].flag_or(true),
                            .lowercases = section["lowercase"].flag_or(true)};
  normalizer.strips_accents = section["strip_accents"].flag_or(normalizer.lowercases);
  return normalizer;
}

}  // namespace composer::detail
