#include <algorithm>
#include <array>
#include <utility>

#include <utf8proc.h>

#include <composer/tokenizers/detail/bert_characters.h>
#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

struct Options {
  bool cleans;
  bool spaces_chinese;
  bool lowercases;
  bool strips_accents;
};

int combining_class(char32_t code) { return utf8proc_get_property(code)->combining_class; }

/// Takes each character through all the steps at once.
class Pass {
 public:
  explicit Pass(Options options) : options_(options) {}

  std::string run(std::string_view text) && {
    result_.reserve(text.size());
    for (size_t place = 0; place < text.size();) {
      const char32_t code = next_character(text, place);
      if (code >= ' ' && code <= '~') {
        write_marks();
        const bool is_lowered = options_.lowercases && code >= 'A' && code <= 'Z';
        result_ += static_cast<char>(is_lowered ? code - 'A' + 'a' : code);
      } else if (!options_.cleans) {
        space_out(code);
      } else if (!is_dropped_by_bert(code)) {
        space_out(is_white_space(code) ? ' ' : code);
      }
    }
    write_marks();
    return std::move(result_);
  }

 private:
  void space_out(char32_t code) {
    const bool is_spaced = options_.spaces_chinese && is_chinese_to_bert(code);
    if (is_spaced) decompose(' ');
    decompose(code);
    if (is_spaced) decompose(' ');
  }

  void decompose(char32_t code) {
    if (!options_.strips_accents) {
      write(code);
    } else if (!is_decomposed_by_bert(code)) {
      strip(code);
    } else {
      std::array<utf8proc_int32_t, 4> parts{};
      const auto count =
          utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
      std::for_each_n(parts.begin(), count, [&](char32_t part) { strip(part); });
    }
  }

  void strip(char32_t code) {
    if (is_accent_to_bert(code)) {
      if (combining_class(code) == 0) write_marks();
    } else if (is_ordered_by_bert(code)) {
      marks_.push_back(code);
    } else {
      write_marks();
      write(code);
    }
  }

  void write_marks() {
    if (marks_.empty()) return;
    std::ranges::stable_sort(marks_, {}, combining_class);
    for (const char32_t mark : marks_) write(mark);
    marks_.clear();
  }

  void write(char32_t code) {
    // The one capital whose small letter is two characters.
    if (options_.lowercases && code == U'\u0130') {
      result_ += "i\u0307";
    } else {
      append_character(result_, options_.lowercases ? utf8proc_tolower(code) : code);
    }
  }

  Options options_;
  std::string result_;
  /// Those that are no accents, until a character comes that they cannot be reordered with.
  std::u32string marks_;
};

}  // namespace

Normalizer read_bert_normalizer(const Section& section) {
  section.allow_only({"clean_text", "handle_chinese_chars", "lowercase", "strip_accents"});
  Options options{.cleans = section["clean_text"].flag_or(true),
                  .spaces_chinese = section["handle_chinese_chars"].flag_or(true),
                  .lowercases = section["lowercase"].flag_or(true)};
  options.strips_accents = section["strip_accents"].flag_or(options.lowercases);
  return [options](std::string_view text) { return Pass(options).run(text); };
}

}  // namespace composer::detail
