#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/recsys_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API TfRecordHparams {
  RecsysFiles files;
  std::optional<std::filesystem::path> schema;
  std::vector<std::string> dense;
  std::vector<std::string> binary;
  std::vector<std::string> ids;
  std::vector<std::string> labels;
  std::optional<std::string> weights;
  RecordIndexing indexing;
  Sampling sampling;
  SyntheticRecsysHparams synthetic;

  void describe(Schema& s);
};

/// Batches are of examples, as core/feature_layout.h describes them.
struct COMPOSER_API TfRecord : Factory<TfRecord, Dataset, TfRecordHparams> {
  static constexpr PluginInfo info{"tfrecord", "TFRecord files of tf.Example, with a JSON schema"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
