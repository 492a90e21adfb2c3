// Hparams as a tree, and trees as JSON.
#pragma once

#include <string>

#include <composer/hparams/detail/node.h>
#include <composer/hparams/detail/type.h>

namespace composer::detail {

/// Every key of the value. Plugins of a list become maps of one key.
Node to_node(Slot slot);

/// Scalars that are not quoted become numbers, booleans or null if they look like one.
std::string to_json(const Node& node);

}  // namespace composer::detail
