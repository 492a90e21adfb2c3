#pragma once

#include <composer/cli/commands.h>

namespace composer::cli {

/// Takes the words after `data vocab`.
int data_vocab(const Registry& registry, const Words& words);

}  // namespace composer::cli
