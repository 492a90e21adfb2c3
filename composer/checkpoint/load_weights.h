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

/// Copies the checkpoint's weights into the parameters and buffers of the same names, except those
/// that are ignored. A wrapper's `module.` prefix on the checkpoint's names is dropped.
///
/// Returns notices of the names that only one side has, which are an error if `strict`. After an
/// error the model is as it was.
COMPOSER_API std::vector<std::string> load_weights(Model& model, const Checkpoint& checkpoint,
                                                   bool strict, StatePatterns& ignored,
                                                   const Renames& renames = {});

/// Loads all of the model, and nothing else, from a checkpoint or a file of weights.
COMPOSER_API void load_weights(Model& model, const std::string& location);

}  // namespace composer
