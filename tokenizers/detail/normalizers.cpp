#include <utility>

#include <composer/tokenizers/detail/characters.h>
#include <composer/tokenizers/detail/normal_forms.h>
#include <composer/tokenizers/detail/regex.h>
#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

/// `write` appends what one character becomes.
Normalizer read_by_character(const Section& section, void (*write)(std::string&, char32_t)) {
  section.allow_only({});
  return [write](std::string_view text) {
    std::string result;
    for (size_t place = 0; place < text.size();) write(result, next_character(text, place));
    return result;
  };
}

void append_unless_mark(std::string& text, char32_t code) {
  if (!is_mark(code)) append_character(text, code);
}

Normalizer read_normal_form(const Section& section, std::string_view form) {
  section.allow_only({});
  return [compatibly = form.starts_with("NFK"),
          composes = form.ends_with('C')](std::string_view text) {
    std::u32string codes;
    for (size_t place = 0; place < text.size();) codes += next_character(text, place);
    codes = decomposed(codes, compatibly);
    if (composes) codes = composed(codes);
    std::string result;
    for (const char32_t code : codes) append_character(result, code);
    return result;
  };
}

Normalizer read_replace(const Section& section) {
  section.allow_only({"pattern", "content"});
  return [pattern = read_pattern(section["pattern"]),
          content = std::string(section["content"].text())](std::string_view text) {
    std::string result;
    pattern.split(text, [&](std::string_view part, bool is_match) {
      result += is_match ? std::string_view(content) : part;
    });
    return result;
  };
}

Normalizer read_sequence(const Section& section) {
  section.allow_only({"normalizers"});
  std::vector<Normalizer> steps;
  section["normalizers"].for_each_item([&](const Section& item) {
    if (Normalizer step = read_normalizer(item)) steps.push_back(std::move(step));
  });
  return [steps = std::move(steps)](std::string_view text) {
    std::string result(text);
    for (const Normalizer& step : steps) result = step(result);
    return result;
  };
}

}  // namespace

Normalizer read_normalizer(const Section& section) {
  if (section.is_null()) return nullptr;
  const std::string_view type = section["type"].text();
  if (type == "BertNormalizer") return read_bert_normalizer(section);
  if (type == "Lowercase") return read_by_character(section, append_lowercase);
  if (type == "StripAccents") return read_by_character(section, append_unless_mark);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return read_normal_form(section, type);
  }
  if (type == "Precompiled") return read_precompiled_normalizer(section);
  if (type == "Replace") return read_replace(section);
  if (type == "Sequence") return read_sequence(section);
  section["type"].refuse(
      "BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Precompiled, Replace, StripAccents or a "
      "Sequence of them");
}

}  // namespace composer::detail
