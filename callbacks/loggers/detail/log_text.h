// Keys and values are the user's text, and may hold any bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
void append_quoted(std::string& json, std::string_view text);
/// The same, on its own.
std::string json_string(std::string_view text);

/// `text` with U+FFFD for bytes that are not UTF-8, cut to `max_bytes` between two characters.
COMPOSER_API std::string valid_utf8(std::string_view text, size_t max_bytes = std::string::npos);

/// `text` with a space for each control character, so that it stays on its line.
COMPOSER_API std::string one_line(std::string_view text);

}  // namespace composer::detail
