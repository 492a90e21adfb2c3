#pragma once

#include <memory>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/recsys_mixins.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API ParquetEdgesHparams {
  RecsysFiles files;
  std::string lhs = "lhs";
  std::optional<std::string> rel;
  std::string rhs = "rhs";
  Sampling sampling;
  SyntheticRecsysHparams synthetic;

  void describe(Schema& s);
};

/// Gives `lhs`, `rel` and `rhs`, as core/feature_layout.h describes them.
struct COMPOSER_API ParquetEdges : Factory<ParquetEdges, Dataset, ParquetEdgesHparams> {
  static constexpr PluginInfo info{"parquet_edges", "The edges of a graph, in Parquet files"};

  static std::shared_ptr<Dataset> build(const Hparams& hparams, const DatasetContext& context);
};

}  // namespace composer
