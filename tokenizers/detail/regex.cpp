#include <composer/tokenizers/detail/regex.h>

#include <algorithm>
#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_punctuation(char c) { return is_one_of(c, R"( !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)"); }

std::string reason_for(int code) {
  std::array<PCRE2_UCHAR, 128> reason{};
  pcre2_get_error_message(code, reason.data(), reason.size());
  return reinterpret_cast<const char*>(reason.data());
}

/// Whether the text, outside a class, begins with what only one of the two dialects has.
bool is_dialect(std::string_view rest) {
  if (rest.starts_with("(?")) {
    return !rest.starts_with("(?i:") && !is_one_of(rest.substr(2).empty() ? 0 : rest[2], ":=!<>");
  }
  return is_one_of(rest[0], "^$") || rest.starts_with("}+") || rest.starts_with("(*");
}

/// From Oniguruma's dialect.
std::string translate(std::string_view pattern) {
  std::string result;
  bool in_class = false;
  while (!pattern.empty()) {
    size_t size = 1;
    bool differs = false;
    if (pattern.starts_with("\\p{") || pattern.starts_with("\\P{")) {
      size = std::min(pattern.find('}'), pattern.size() - 1) + 1;
    } else if (pattern[0] == '\\' && pattern.size() > 1) {
      size = 2;
      differs = !is_one_of(pattern[1], "sSdDrntf") && !is_punctuation(pattern[1]);
    } else if (in_class) {
      differs = pattern[0] == '[' || pattern.starts_with("&&");
      in_class = pattern[0] != ']';
    } else {
      differs = is_dialect(pattern);
      in_class = pattern[0] == '[';
    }
    if (differs) throw DataError("the part from {} is not supported", pattern);
    const std::string_view part = pattern.substr(0, size);
    // PCRE2's own \s also has U+180E.
    result += part == "\\s" ? "\\p{White_Space}" : part == "\\S" ? "\\P{White_Space}" : part;
    pattern.remove_prefix(size);
  }
  return result;
}

std::string escape(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (is_punctuation(c)) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const std::string ours = translate(pattern);
  int error = 0;
  PCRE2_SIZE place = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(ours.data()), ours.size(),
                            PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr),
              pcre2_code_free);
  if (!code_) throw DataError("{}", reason_for(error));
  uint32_t matches_nothing = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_nothing);
  if (matches_nothing != 0) throw DataError("a match can be empty");
  is_machine_code_ = pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0;
}

std::optional<Regex::Match> Regex::find(std::string_view text, size_t from) const {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> found(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const auto match = is_machine_code_ ? pcre2_jit_match : pcre2_match;
  const int result = match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                           from, PCRE2_NO_UTF_CHECK, found.get(), nullptr);
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (result < 0) {
    throw DataError("the tokenizer's pattern fails on a text of {} bytes: {}; use shorter texts",
                    text.size(), reason_for(result));
  }
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(found.get());
  return Match{ends[0], ends[1]};
}

Regex read_pattern(const Section& section) {
  section.allow_only({"Regex", "String"});
  const std::string pattern = section["String"].is_null() ? std::string(section["Regex"].text())
                                                          : escape(section["String"].text());
  try {
    return Regex(pattern);
  } catch (const DataError& error) {
    section.fail(fmt::format("cannot be used: {}; use another tokenizer", error.what()));
  }
}

}  // namespace composer::detail
