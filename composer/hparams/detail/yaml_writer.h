// Trees as YAML. Text is quoted wherever a reader could take it for something else.
#pragma once

#include <string>

#include <composer/hparams/detail/node.h>

namespace composer::detail {

/// On one line: `{a: [1, 2]}`.
std::string flow_text(const Node& node);

/// A whole document, with the nodes' comments.
std::string block_text(const Node& node);

}  // namespace composer::detail
