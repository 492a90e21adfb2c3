#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/recsys_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// Where an id feature is, if not just in the column of its name.
struct COMPOSER_API IdColumns {
  std::string name;
  std::optional<std::string> column;
  std::optional<std::string> weights;

  void describe(Schema& s);
};

struct COMPOSER_API ParquetFeaturesHparams {
  RecsysFiles files;
  std::vector<std::string> dense;
  std::vector<std::string> binary;
  std::vector<std::string> ids;
  std::vector<IdColumns> id_columns;
  std::vector<std::string> labels;
  std::optional<std::string> weights;
  std::optional<int64_t> dense_width;
  std::optional<int64_t> binary_width;
  Sampling sampling;
  SyntheticRecsysHparams synthetic;

  void describe(Schema& s);
};

/// Gives examples, as core/feature_layout.h describes them.
struct COMPOSER_API ParquetFeatures : Factory<ParquetFeatures, Dataset, ParquetFeaturesHparams> {
  static constexpr PluginInfo info{"parquet_features",
                                   "Numbers, ids and labels for a ranker, in Parquet files"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
