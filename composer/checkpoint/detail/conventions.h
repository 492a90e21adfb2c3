// A checkpoint records the conventions of its training data, since with other classes or other
// scaling its weights would give wrong results and no error.
#pragma once

#include <cstdint>
#include <string_view>

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer::detail {

/// The dataset's, or none if a manifest could not hold them.
COMPOSER_API Conventions recordable_conventions(const Dataset& data);

enum class DataUse : uint8_t {
  training,
  /// The data may lack the last classes.
  evaluation,
  /// Its classes do not matter, since no label is read.
  prediction,
};

/// Throws DataError if the data has one of the conventions in another way. `learner` names what has
/// learnt them.
COMPOSER_API void check_conventions(const Conventions& trained, std::string_view learner,
                                    const Dataset& data, DataUse use);

}  // namespace composer::detail
