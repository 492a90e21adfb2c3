#pragma once

#include <cstdio>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

inline constexpr std::string_view erase_line = "\r\x1b[K";

/// Whether the stream is a terminal that can redraw a line.
COMPOSER_API bool is_terminal(std::FILE* stream);
COMPOSER_API int width_of(std::FILE* terminal);

/// Progress is not worth failing a run for, so a closed stream is ignored.
COMPOSER_API void put(std::FILE* stream, std::string_view text);

}  // namespace composer::detail
