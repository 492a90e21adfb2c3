#pragma once

#include <string>

#include <composer/core/dataset.h>
#include <composer/core/stateful.h>

namespace composer::cli {

/// The outputs as CSV, with a row for each sample: its name if it has one, then for `logits` the
/// likeliest class and the softmax, and any other output as it is. Throws ConfigError unless each
/// output has a number or a vector for each sample.
std::string prediction_table(const Dataset& data, const NamedTensors& outputs);

}  // namespace composer::cli
