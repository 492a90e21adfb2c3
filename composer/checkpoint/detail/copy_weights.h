#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/state_patterns.h>
#include <composer/core/model.h>

namespace composer::detail {

/// The names that surgery has given to tensors, by the names that they had before.
using Renames = std::map<std::string, std::string>;

/// Which of the names that only one side has are an error.
enum class Matching : uint8_t {
  lenient,
  /// Those that leave a parameter or a table as it was initialised.
  whole_model,
  strict,
};

/// Copies the checkpoint's weights into the parameters, buffers and embedding tables of the same
/// names, except those that are ignored. A wrapper's `module.` prefix on the checkpoint's names is
/// dropped.
///
/// Returns notices of the names that only one side has, where `matching` allows them. After an
/// error the model is as it was, unless it is damage among the rows of a deferred table.
COMPOSER_API std::vector<std::string> copy_weights(Model& model, const Checkpoint& checkpoint,
                                                   Matching matching, StatePatterns& ignored,
                                                   const Renames& renames = {});

}  // namespace composer::detail
