#pragma once

#include <composer/base/error.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

/// Throws ConfigError if this many ranks cannot train the run. It needs none of them started.
inline void check_rank_count(const TrainerHparams& hparams, int ranks) {
  if (hparams.train_batch_size && *hparams.train_batch_size < ranks) {
    throw ConfigError(
        "train_batch_size is {} for all ranks together, which leaves some of the {} with nothing; "
        "raise it, or use fewer ranks",
        *hparams.train_batch_size, ranks);
  }
  const auto& sharding = hparams.sharding;
  if (!sharding || !sharding->enable || sharding->stage == 0) return;
  if (const int degree = sharding->degree.value_or(ranks); degree < ranks && ranks % degree != 0) {
    throw ConfigError("sharding.degree: {} does not divide the {} ranks; change it, or remove it",
                      degree, ranks);
  }
}

}  // namespace composer::detail
