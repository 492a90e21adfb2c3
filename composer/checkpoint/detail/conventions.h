// A checkpoint records the conventions of its training data, since with other classes or other
// scaling its weights would give wrong results and no error.
#pragma once

#include <string_view>

#include <composer/base/export.h>
#include <composer/core/dataset.h>

namespace composer::detail {

/// The dataset's, or none if a manifest could not hold them.
COMPOSER_API Conventions recordable_conventions(const Dataset& data);

/// Throws DataError if the data has one of the conventions in another way. Data that is only for
/// evaluation may lack the last classes.
void check_conventions(const Conventions& trained, std::string_view checkpoint, const Dataset& data,
                       bool trains);

}  // namespace composer::detail
