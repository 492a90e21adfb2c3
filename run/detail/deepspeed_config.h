#pragma once

#include <optional>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

/// Composer's way to ask for sharding. Only the stage counts.
struct COMPOSER_API DeepSpeedConfig {
  struct COMPOSER_API ZeroOptimization {
    int stage = 0;
    std::optional<bool> overlap_comm;
    std::optional<bool> contiguous_gradients;
    std::optional<bool> reduce_scatter;
    std::optional<bool> allgather_partitions;
    std::optional<double> reduce_bucket_size;
    std::optional<double> allgather_bucket_size;

    void describe(Schema& s);
  };
  ZeroOptimization zero_optimization;

  void describe(Schema& s);
};

}  // namespace composer::detail
