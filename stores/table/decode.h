#pragma once

#include <string>

namespace composer::detail {

/// The text in UTF-8, with no byte order mark, and with `\n` at the end of every line. Bytes that
/// have no mark and are not UTF-8 are Windows-1252. Throws DataError if they are not text.
std::string decode_text(const std::string& name, std::string bytes);

}  // namespace composer::detail
