#pragma once

#include <memory>

#include <composer/datasets/detail/recsys/block_source.h>
#include <composer/datasets/parquet_features.h>

namespace composer::detail {

/// What the hparams say without the files, where a column of lists counts as one number.
FeatureLayout stated_layout(const ParquetFeaturesHparams& hparams);

/// Throws DataError unless every file has the columns, of types that suit them.
std::unique_ptr<BlockSource> parquet_examples(const ParquetFeaturesHparams& hparams);

}  // namespace composer::detail
