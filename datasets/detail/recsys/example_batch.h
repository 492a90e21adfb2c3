#pragma once

#include <string>
#include <vector>

#include <composer/core/batch.h>
#include <composer/datasets/detail/recsys/example_columns.h>

namespace composer::detail {

KeyedJaggedTensor keyed_bags(std::vector<std::string> keys, const std::vector<Bags>& features);

/// Leaves out the columns that are empty. `keys` names the id features.
Batch batch_of(const ExampleColumns& examples, std::vector<std::string> keys);

}  // namespace composer::detail
