#pragma once

#include <algorithm>
#include <optional>

#include <composer/base/error.h>
#include <composer/trainer/detail/mesh.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

inline bool is_on(const std::optional<ShardingHparams>& sharding) {
  return sharding && sharding->enable && sharding->stage > 0;
}

/// How many of the ranks would share one copy: 1 if nothing is sharded. It may not divide them.
inline int degree_on(const std::optional<ShardingHparams>& sharding, int ranks) {
  return is_on(sharding) ? std::min(sharding->degree.value_or(ranks), ranks) : 1;
}

/// Throws ConfigError if this many ranks cannot train the run. It needs none of them started.
inline void check_rank_count(const TrainerHparams& hparams, int ranks) {
  const int shares = count_batch_shares(hparams, ranks);
  if (hparams.train_batch_size && *hparams.train_batch_size < shares) {
    throw ConfigError(
        "train_batch_size is {} for all ranks together, which leaves some of the {} with nothing; "
        "raise it, or use fewer ranks",
        *hparams.train_batch_size, shares);
  }
  if (const int degree = degree_on(hparams.sharding, ranks); ranks % degree != 0) {
    throw ConfigError("sharding.degree: {} does not divide the {} ranks; change it, or remove it",
                      degree, ranks);
  }
}

}  // namespace composer::detail
