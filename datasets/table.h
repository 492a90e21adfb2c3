#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/decimal_mark.h>
#include <composer/base/export.h>
#include <composer/data/tensor_dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/residence.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/task.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API TableDatasetHparams {
  std::filesystem::path path;
  std::vector<std::string> target;
  std::vector<std::string> features;
  std::optional<SupervisedTask> task;
  std::vector<std::string> classes;
  std::optional<bool> standardize;
  std::vector<std::string> categorical;
  std::optional<bool> fill_missing;
  std::optional<std::string> delimiter;
  std::optional<DecimalMark> decimal;
  Holdout holdout;
  Sampling sampling = TensorDataset::every_sample;
  Residence residence;
  SyntheticHparams synthetic;
  /// For the library: the table whose features, task, classes and statistics this one takes.
  std::shared_ptr<const TableDatasetHparams> training;

  void describe(Schema& s);
};

/// Inputs are [features]. Targets are class labels, or [targets] for regression.
struct COMPOSER_API TableDataset : Factory<TableDataset, Dataset, TableDatasetHparams> {
  static constexpr PluginInfo info{"table", "Named columns of a CSV, TSV or Parquet file"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
