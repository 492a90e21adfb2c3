#include <composer/callbacks/loggers/detail/log_text.h>

#include <algorithm>

#include <nlohmann/json.hpp>

namespace composer::detail {
namespace {

bool needs_no_escape(std::string_view text) {
  return std::ranges::all_of(text,
                             [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

bool continues_character(unsigned char byte) { return (byte & 0xc0U) == 0x80U; }

}  // namespace

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void append_quoted(std::string& json, std::string_view text) {
  if (needs_no_escape(text)) {
    json.append(1, '"').append(text).append(1, '"');
  } else {
    json += json_string(text);
  }
}

std::string valid_utf8(std::string_view text, size_t max_bytes) {
  std::string valid = needs_no_escape(text)
                          ? std::string(text)
                          : nlohmann::json::parse(json_string(text)).get<std::string>();
  if (valid.size() <= max_bytes) return valid;
  while (continues_character(valid[max_bytes])) --max_bytes;
  valid.resize(max_bytes);
  return valid;
}

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return line;
}

}  // namespace composer::detail
