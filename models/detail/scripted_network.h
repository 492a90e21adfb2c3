#pragma once

#include <memory>
#include <string>

#include <composer/nn/detail/scripted_layer.h>

namespace composer::detail {

/// A tree of modules that mirrors the archive's, and holds the very tensors that its code uses.
/// Throws DataError for a module that cannot be trained, or not resumed exactly.
std::shared_ptr<nn::detail::ScriptedLayer> load_scripted(const std::string& path);

}  // namespace composer::detail
