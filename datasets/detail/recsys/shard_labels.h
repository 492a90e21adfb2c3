#pragma once

#include <vector>

#include <composer/datasets/detail/recsys/example_schema.h>
#include <composer/datasets/detail/recsys/record_files.h>

namespace composer::detail {

/// Whether any example of these TFRecord files has any of the labels. Each file is read up to its
/// first. Throws DataError if one has none although labels of 0 are written, since its examples
/// would then pass for negatives.
bool have_labels(const RecordFiles& shards, const std::vector<ExampleFeature>& labels);

}  // namespace composer::detail
