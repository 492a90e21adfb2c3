#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/data/tensor_dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/residence.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/task.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ArraysHparams {
  std::optional<std::filesystem::path> path;
  std::string inputs;
  std::optional<std::string> targets;
  std::optional<SupervisedTask> task;
  std::optional<int64_t> ignore_label;
  std::optional<bool> integer_inputs;
  Holdout holdout;
  Sampling sampling = TensorDataset::every_sample;
  Residence residence;
  SyntheticHparams synthetic;
  /// For the library: the arrays whose task and number of outputs these take.
  std::shared_ptr<const ArraysHparams> training;

  void describe(Schema& s);
};

/// The first dimension of each array counts the samples. Inputs are not scaled.
struct COMPOSER_API Arrays : Factory<Arrays, Dataset, ArraysHparams> {
  static constexpr PluginInfo info{"arrays",
                                   "Inputs and targets in .npy, .npz or safetensors files"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
