#pragma once

#include <string_view>

#include <composer/hparams/detail/diagnostics.h>
#include <composer/hparams/detail/node.h>
#include <composer/hparams/load.h>

namespace composer::detail {

inline constexpr std::string_view inherits_key = "inherits";

/// The map that the file or text holds, with every `inherits` merged in.
Node read_document(const Sources& sources, Diagnostics& diagnostics);

}  // namespace composer::detail
