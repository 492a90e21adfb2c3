#include <composer/tokenizers/detail/normal_forms.h>

#include <algorithm>
#include <array>
#include <optional>

#include <utf8proc.h>

#include <composer/tokenizers/detail/characters.h>

namespace composer::detail {
namespace {

/// Of U+FDFA.
constexpr size_t longest_decomposition = 18;

void put_marks_in_order(std::u32string& text) {
  const auto moves = [](char32_t code) { return combining_class(code) != 0; };
  for (auto end = text.begin(); end != text.end();) {
    const auto begin = std::find_if(end, text.end(), moves);
    end = std::find_if_not(begin, text.end(), moves);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, combining_class);
  }
}

std::optional<char32_t> composite_of(char32_t first, char32_t second) {
  if (second < 0x80) return std::nullopt;
  std::array pair{static_cast<utf8proc_int32_t>(first), static_cast<utf8proc_int32_t>(second)};
  constexpr auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const bool are_one = utf8proc_normalize_utf32(pair.data(), pair.size(), options) == 1;
  if (!are_one || !is_decomposed(pair[0], /*compatibly=*/false)) return std::nullopt;
  return pair[0];
}

}  // namespace

std::u32string decomposed(std::u32string_view text, bool compatibly) {
  const auto options = compatibly
                           ? static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT)
                           : UTF8PROC_DECOMPOSE;
  std::u32string result;
  result.reserve(text.size());
  for (const char32_t code : text) {
    if (!is_decomposed(code, compatibly)) {
      result += code;
      continue;
    }
    std::array<utf8proc_int32_t, longest_decomposition> parts{};
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), options, nullptr);
    result.append(parts.begin(), parts.begin() + count);
  }
  put_marks_in_order(result);
  return result;
}

std::u32string composed(std::u32string_view text) {
  std::u32string result;
  result.reserve(text.size());
  std::optional<size_t> starter;
  for (const char32_t code : text) {
    const int rank = combining_class(code);
    const bool reaches_starter =
        starter && (*starter + 1 == result.size() || combining_class(result.back()) < rank);
    if (const auto both = reaches_starter ? composite_of(result[*starter], code) : std::nullopt) {
      result[*starter] = *both;
      continue;
    }
    if (rank == 0) starter = result.size();
    result += code;
  }
  return result;
}

}  // namespace composer::detail
