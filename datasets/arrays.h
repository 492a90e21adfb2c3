#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/data/tensor_dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/task.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ArraysHparams {
  std::optional<std::filesystem::path> path;
  std::string inputs;
  std::optional<std::string> targets;
  std::optional<Task> task;
  Holdout holdout;
  Sampling sampling = TensorDataset::every_sample;
  SyntheticHparams synthetic;

  void describe(Schema& s);
};

/// The first dimension of each array counts the samples. Inputs become fp32, and are not scaled.
struct COMPOSER_API Arrays : Factory<Arrays, Dataset, ArraysHparams> {
  static constexpr PluginInfo info{"arrays",
                                   "Inputs and targets in .npy, .npz or safetensors files"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
