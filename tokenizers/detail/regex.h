#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include <composer/tokenizers/detail/section.h>

struct pcre2_real_code_8;

namespace composer::detail {

/// What Hugging Face takes for part of a word, to go between [ and ].
inline constexpr std::string_view word_characters =
    R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

/// A pattern as Hugging Face's tokenizers read it. Any thread may use one.
class Regex {
 public:
  struct Match {
    size_t begin;
    size_t end;
  };

  /// Throws DataError if the pattern is invalid, can match nothing, or has a part that PCRE2 would
  /// read differently.
  explicit Regex(std::string_view pattern);

  /// The first match in valid UTF-8, at or after `from`.
  std::optional<Match> find(std::string_view text, size_t from = 0) const;

  /// Hands over each match, and each stretch between matches that is not empty.
  template <class Take>
  void split(std::string_view text, const Take& take) const {
    for (size_t place = 0; place < text.size();) {
      const auto [begin, end] = find(text, place).value_or(Match{text.size(), text.size()});
      if (begin > place) take(text.substr(place, begin - place), false);
      if (end > begin) take(text.substr(begin, end - begin), true);
      place = end;
    }
  }

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  bool is_machine_code_ = false;
};

/// From `{"Regex": ...}` or `{"String": ...}`.
Regex read_pattern(const Section& section);

}  // namespace composer::detail
