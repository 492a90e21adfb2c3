#pragma once

#include <memory>
#include <string_view>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/detail/recsys/block_source.h>
#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

/// Serves the source's samples from `offset` up to `limit`. A shuffled epoch takes the blocks in a
/// random order, and mixes the samples of each `shuffle_window` of them; two windows stay decoded.
/// Throws ConfigError, which starts with `dataset`, if `offset` leaves no samples.
COMPOSER_API std::shared_ptr<Dataset> block_dataset(std::string_view dataset,
                                                    std::unique_ptr<BlockSource> source,
                                                    const RecsysFiles& files, Sampling sampling);

}  // namespace composer::detail
