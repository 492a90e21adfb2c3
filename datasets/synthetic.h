#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/synthetic_pool.h>
#include <composer/datasets/synthetic_samples.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API SyntheticDatasetHparams {
  int64_t total_dataset_size = 0;
  std::vector<int64_t> data_shape;
  int64_t num_unique_samples_to_create = 100;
  SyntheticDataType data_type = SyntheticDataType::gaussian;
  SyntheticLabelType label_type = SyntheticLabelType::classification_int;
  std::optional<int64_t> num_classes;
  std::optional<std::vector<int64_t>> label_shape;
  PoolDevice device = PoolDevice::cpu;
  PoolFormat memory_format = PoolFormat::contiguous_format;
  /// Applied to each input whenever it is read. It has no YAML key.
  SampleTransform transform;
  Sampling sampling;

  void describe(Schema& s);
};

/// Composer's SyntheticBatchPairDataset.
struct COMPOSER_API Synthetic : Factory<Synthetic, Dataset, SyntheticDatasetHparams> {
  static constexpr PluginInfo info{"synthetic",
                                   "Random samples of any shape, with random or learnable targets"};

  static std::shared_ptr<SyntheticPool> build(const Hparams& hparams,
                                              const DatasetContext& context);
};

}  // namespace composer
