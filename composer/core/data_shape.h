#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace composer {

/// What a dataset knows of its samples, so that a model's hparams need not repeat it.
struct DataShape {
  /// Of one sample. Empty if unknown.
  std::vector<int64_t> input;
  /// For classification.
  std::optional<int64_t> num_classes;
  /// For regression: the values to predict for one sample.
  std::optional<int64_t> num_targets;
};

}  // namespace composer
