#include <utility>

#include <fmt/format.h>

#include <composer/tokenizers/detail/characters.h>
#include <composer/tokenizers/detail/regex.h>
#include <composer/tokenizers/detail/spellings.h>
#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

constexpr std::string_view gpt2_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr size_t max_steps = 16;

void keep_whole(std::string_view text, const TakeText& take) { take(text); }

/// `buffer` holds the result.
std::string_view spell_bytes(std::string_view word, std::string& buffer) {
  if (buffer.size() < 2 * word.size()) buffer.resize(2 * word.size());
  char* next = buffer.data();
  for (const unsigned char byte : word) {
    const char32_t code = byte_characters[byte];
    if (code >= 0x80) *next++ = static_cast<char>(0xc0 | (code >> 6));
    *next++ = static_cast<char>(code < 0x80 ? code : 0x80 | (code & 0x3f));
  }
  return {buffer.data(), next};
}

PreTokenizer read_byte_level(const Section& section) {
  section.allow_only({"add_prefix_space", "use_regex", "trim_offsets"});
  const bool adds_space = section["add_prefix_space"].flag_or(true);
  std::optional<Regex> words;
  if (section["use_regex"].flag_or(true)) words.emplace(gpt2_words);
  return [adds_space, words](std::string_view text, const TakeText& take) {
    std::string spaced;
    if (adds_space && !text.starts_with(' ')) text = spaced.append(" ").append(text);
    std::string buffer;
    if (!words) {
      take(spell_bytes(text, buffer));
      return;
    }
    words->split(text, [&](std::string_view word, bool) { take(spell_bytes(word, buffer)); });
  };
}

enum class Kept : uint8_t { all, matches, rest };

PreTokenizer split_by(Regex pattern, Kept kept) {
  return [pattern = std::move(pattern), kept](std::string_view text, const TakeText& take) {
    pattern.split(text, [&](std::string_view part, bool is_match) {
      if (kept == Kept::all || is_match == (kept == Kept::matches)) take(part);
    });
  };
}

PreTokenizer read_split(const Section& section) {
  section.allow_only({"pattern", "behavior", "invert"});
  const std::string_view behavior = section["behavior"].text();
  if (behavior != "Isolated" && behavior != "Removed") {
    section["behavior"].refuse("Isolated or Removed");
  }
  Regex pattern = read_pattern(section["pattern"]);
  const bool is_inverted = section["invert"].flag_or(false);
  if (behavior == "Isolated") return split_by(std::move(pattern), Kept::all);
  return split_by(std::move(pattern), is_inverted ? Kept::matches : Kept::rest);
}

PreTokenizer read_digits(const Section& section) {
  section.allow_only({"individual_digits"});
  const bool is_each_alone = section["individual_digits"].flag_or(false);
  // This stage alone knows the numerals of Unicode 17, which PCRE2 may lack.
  const std::string digit = "[\\p{N}\U00011DE0-\U00011DE9\U00016FF4-\U00016FF6]";
  return split_by(Regex(is_each_alone ? digit : digit + '+'), Kept::all);
}

PreTokenizer read_words(const Section& section) {
  section.allow_only({});
  return split_by(Regex(fmt::format(R"([{0}]+|[^{0}\s]+)", word_characters)), Kept::matches);
}

/// Drops white space. BERT's also makes a word of each punctuation mark.
PreTokenizer read_white_space_split(const Section& section, bool is_berts) {
  section.allow_only({});
  return [is_berts](std::string_view text, const TakeText& take) {
    size_t word = 0;
    for (size_t end = 0; end < text.size();) {
      const size_t begin = end;
      const char32_t code = next_character(text, end);
      const bool is_space = is_white_space(code);
      if (!is_space && !(is_berts && is_punctuation_to_bert(code))) continue;
      if (begin > word) take(text.substr(word, begin - word));
      if (!is_space) take(text.substr(begin, end - begin));
      word = end;
    }
    if (word < text.size()) take(text.substr(word));
  };
}

PreTokenizer read_metaspace(const Section& section) {
  return [spaces = Metaspace(section)](std::string_view text, const TakeText& take) {
    std::string word = spaces.begins_text ? spaces.mark : "";
    for (size_t place = 0; place < text.size(); place += character_size(text[place])) {
      const std::string_view character = text.substr(place, character_size(text[place]));
      if (character != " " && character != spaces.mark) {
        word += character;
        continue;
      }
      if (place > 0 && spaces.begins_word) take(word);
      if (place == 0 || spaces.begins_word) word.clear();
      word += spaces.mark;
    }
    take(word);
  };
}

/// The steps of nested sequences, in order.
void read_steps(const Section& section, std::vector<PreTokenizer>& steps) {
  if (steps.size() == max_steps) section.fail("is one step too many; use another tokenizer");
  const std::string_view type = section["type"].text();
  if (type == "Sequence") {
    section.allow_only({"pretokenizers"});
    section["pretokenizers"].for_each_item([&](const Section& item) { read_steps(item, steps); });
  } else if (type == "ByteLevel") {
    steps.push_back(read_byte_level(section));
  } else if (type == "Split") {
    steps.push_back(read_split(section));
  } else if (type == "BertPreTokenizer" || type == "WhitespaceSplit") {
    steps.push_back(read_white_space_split(section, type == "BertPreTokenizer"));
  } else if (type == "Digits") {
    steps.push_back(read_digits(section));
  } else if (type == "Whitespace") {
    steps.push_back(read_words(section));
  } else if (type == "Metaspace") {
    steps.push_back(read_metaspace(section));
  } else {
    section["type"].refuse(
        "ByteLevel, BertPreTokenizer, Digits, Metaspace, Split, Whitespace, WhitespaceSplit or a "
        "Sequence of them");
  }
}

}  // namespace

PreTokenizer read_pre_tokenizer(const Section& section) {
  std::vector<PreTokenizer> steps;
  if (!section.is_null()) read_steps(section, steps);
  if (steps.empty()) return keep_whole;
  PreTokenizer all = std::move(steps.back());
  for (steps.pop_back(); !steps.empty(); steps.pop_back()) {
    all = [first = std::move(steps.back()), rest = std::move(all)](std::string_view text,
                                                                   const TakeText& take) {
      first(text, [&](std::string_view part) { rest(part, take); });
    };
  }
  return all;
}

}  // namespace composer::detail
