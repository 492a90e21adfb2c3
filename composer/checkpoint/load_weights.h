#pragma once

#include <map>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/state_patterns.h>
#include <composer/core/model.h>

namespace composer {

/// The names that surgery has given to tensors, by the names that they had before.
using Renames = std::map<std::string, std::string>;

/// Copies the checkpoint's weights into the parameters, buffers and embedding tables of the same
/// names, except those that are ignored. A wrapper's `module.` prefix on the checkpoint's names is
/// dropped.
///
/// Returns notices of the names that only one side has, which are an error if `strict`. After an
/// error the model is as it was, unless it is damage among the rows of a deferred table.
COMPOSER_API std::vector<std::string> load_weights(Model& model, const Checkpoint& checkpoint,
                                                   bool strict, StatePatterns& ignored,
                                                   const Renames& renames = {});

/// Loads all of the model, and nothing else, from a checkpoint or a file of weights.
COMPOSER_API void load_weights(Model& model, const std::string& location);

/// Fills the embedding tables that have `pretrained`, unless a checkpoint has. A Trainer does this
/// itself.
COMPOSER_API void load_pretrained_tables(torch::nn::Module& network);

}  // namespace composer
