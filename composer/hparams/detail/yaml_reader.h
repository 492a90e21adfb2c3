#pragma once

#include <string_view>

#include <composer/hparams/detail/diagnostics.h>
#include <composer/hparams/detail/node.h>

namespace composer::detail {

/// Reads one document, with aliases and `<<` filled in. An empty one is null.
///
/// If `origin` has no line and is a file, each value gets its own line. Otherwise the text is
/// itself a value that was written there.
Node read_yaml(std::string_view bytes, const Origin& origin, Diagnostics& diagnostics);

}  // namespace composer::detail
