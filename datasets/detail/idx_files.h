// The IDX files of MNIST and Fashion-MNIST.
#pragma once

#include <composer/base/export.h>
#include <composer/datasets/detail/images.h>
#include <composer/datasets/detail/source.h>

namespace composer::detail {

/// Finds or downloads the two files of a split, and reads them. Throws DataError.
COMPOSER_API Images open_idx(const Source& source, const DataFiles& options, bool is_train);

}  // namespace composer::detail
