#pragma once

#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/recsys_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API CriteoHparams {
  RecsysFiles files;
  RecordIndexing indexing;
  Sampling sampling;
  SyntheticRecsysHparams synthetic;

  void describe(Schema& s);
};

/// Batches have `dense` [B, 13], which is log(1 + max(count, 0)); `sparse`, with one id for each of
/// `cat_0` to `cat_25`; and `labels` [B, 1], unless the files have none. A missing value is 0.
struct COMPOSER_API Criteo : Factory<Criteo, Dataset, CriteoHparams> {
  static constexpr PluginInfo info{"criteo", "Criteo's click logs, as plain or gzipped TSV"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
