#pragma once

#include <string>

#include <composer/base/export.h>
#include <composer/core/model.h>

namespace composer {

/// Loads all of the model, and nothing else, from a checkpoint or a file of weights, at a path or
/// URL. Throws DataError unless both have the same names and shapes.
COMPOSER_API void load_weights(Model& model, const std::string& location);

/// Fills the embedding tables that have `pretrained`, unless a checkpoint has. A Trainer does this
/// itself.
COMPOSER_API void load_pretrained_tables(torch::nn::Module& network);

}  // namespace composer
