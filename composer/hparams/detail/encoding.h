#pragma once

#include <string>
#include <string_view>

#include <composer/hparams/detail/diagnostics.h>

namespace composer::detail {

/// A file's text as UTF-8 with `\n` line ends and no byte order mark. It may have been UTF-16.
/// Bytes that are not UTF-8 are let through, since they do no harm in a comment.
std::string decode_text(std::string_view bytes, const Origin& origin, Diagnostics& diagnostics);

bool is_utf8(std::string_view text);

}  // namespace composer::detail
