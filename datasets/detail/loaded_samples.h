#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/core/dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/residence.h>
#include <composer/datasets/synthetic_mixin.h>

namespace composer::detail {

/// The most classes that a table or an array of labels may have.
inline constexpr int64_t max_label_classes = 1'000'000;

/// A whole dataset, read from a user's files.
struct LoadedSamples {
  at::Tensor inputs;
  /// Undefined in data that is only for prediction.
  at::Tensor targets;
  /// As in DataShape. Either may be known without targets, and a class may have no sample.
  std::optional<int64_t> num_classes;
  std::optional<int64_t> num_targets;
  /// As in Dataset. Either may be empty.
  std::vector<std::string> class_names;
  std::string summary;
  Conventions conventions;

  /// Keeps the samples on the side of the holdout that is served.
  void select(const Holdout& holdout);
};

/// The rows of `all` on the side of the holdout that is served.
at::Tensor served_rows(const at::Tensor& all, const Holdout& holdout);

/// A dataset of the samples, or their synthetic twin if that is asked for.
std::shared_ptr<Dataset> serve(const LoadedSamples& samples, Residence residence,
                               const SyntheticHparams& synthetic, Sampling sampling,
                               const DatasetContext& context);

}  // namespace composer::detail
