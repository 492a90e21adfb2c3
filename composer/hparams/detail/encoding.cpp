#include <composer/hparams/detail/encoding.h>

#include <algorithm>
#include <optional>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace composer::detail {
namespace {

constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  int trailing = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xff80U >> trailing) | (code >> (6 * trailing)));
  while (trailing-- > 0) text += static_cast<char>(0x80 | ((code >> (6 * trailing)) & 0x3f));
}

std::optional<std::string> from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto unit_at = [&](size_t i) -> char32_t {
    return 256U * static_cast<unsigned char>(bytes[big_endian ? i : i + 1]) +
           static_cast<unsigned char>(bytes[big_endian ? i + 1 : i]);
  };
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    char32_t code = unit_at(i);
    if ((code & 0xf800) == 0xd800) {
      i += 2;
      if (code >= 0xdc00 || i == bytes.size() || (unit_at(i) & 0xfc00) != 0xdc00) {
        return std::nullopt;
      }
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit_at(i) & 0x3ff);
    }
    append_utf8(text, code);
  }
  return text;
}

/// Without a mark, UTF-16 shows in the zero half of its first character, which YAML keeps ASCII.
std::optional<std::string> to_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return from_utf16(bytes, true);
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return from_utf16(bytes, false);
  return std::string(bytes);
}

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\r\n")) continue;
    plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

/// Web pages indent with no-break spaces. Those inside a word or after a quote are left alone.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  constexpr std::string_view before_space = "\n :-";
  std::string plain;
  bool after_quote = false;
  while (!text.empty()) {
    const bool separates = !after_quote && text.starts_with(no_break_space) &&
                           (plain.empty() || before_space.find(plain.back()) != std::string::npos);
    plain += separates ? ' ' : text.front();
    text.remove_prefix(separates ? no_break_space.size() : 1);
    after_quote =
        plain.back() != '\n' && (after_quote || plain.back() == '"' || plain.back() == '\'');
  }
  return plain;
}

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t'; }

}  // namespace

std::string decode_text(std::string_view bytes, const Origin& origin, Diagnostics& diagnostics) {
  constexpr std::string_view fix = "check that it is the right file, and save it as UTF-8 text";
  const auto decoded = to_utf8(bytes);
  if (!decoded) diagnostics.fatal(origin, "", fmt::format("this is not text; {}", fix));
  std::string_view unmarked = *decoded;
  while (unmarked.starts_with(utf8_mark)) unmarked.remove_prefix(utf8_mark.size());
  std::string text = with_plain_spaces(with_plain_line_ends(unmarked));

  if (const auto control = std::ranges::find_if(text, is_control); control != text.end()) {
    Origin place = origin;
    place.line = 1 + static_cast<int>(std::count(text.begin(), control, '\n'));
    diagnostics.fatal(place, "",
                      fmt::format("the byte {:#04x} is not text; {}", int{*control}, fix));
  }
  return text;
}

bool is_utf8(std::string_view text) {
  try {
    static_cast<void>(nlohmann::json(text).dump());
    return true;
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

}  // namespace composer::detail
