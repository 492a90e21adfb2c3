#pragma once

#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/hparams/detail/diagnostics.h>

namespace composer::detail {

/// A file's text, which may be UTF-16, as UTF-8 with plain line ends and indentation and no byte
/// order mark. Bytes that are not UTF-8 are let through, since they do no harm in a comment.
std::string decode_text(std::string_view bytes, const Origin& origin, Diagnostics& diagnostics);

COMPOSER_API bool is_utf8(std::string_view text);

}  // namespace composer::detail
