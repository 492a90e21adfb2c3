#pragma once

#include <optional>

#include <composer/base/export.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/trainer/trainer.h>

namespace composer::detail {

struct StartingPoint {
  std::optional<Checkpoint> checkpoint;
  Start start = Start::fresh;
  /// The checkpoint's, if this run continues it, and otherwise a new one.
  std::string run_id;
  /// The settings that it was read for. Unset once a Trainer has used it up.
  std::optional<LoadHparams> read_for;
  std::optional<ShardingHparams> sharding;
};

/// Reads what `autoresume` or `load_path` names, and settles the seed and the run's name. A seed
/// that is unset becomes the checkpoint's. The Trainer does this itself; call it first only if the
/// model or the data needs that seed.
///
/// With a process group it is a collective. What is unset, and what is read, follow rank 0.
COMPOSER_API void settle_start(TrainerOptions& options);

/// The conventions that the run's data must follow: the checkpoint's, unless the run only
/// fine-tunes its weights.
COMPOSER_API Conventions trained_conventions(const StartingPoint& point, bool trains);

/// Makes up a name, the same on all ranks, if the run has none. The group may be null.
COMPOSER_API void settle_name(TrainerHparams& hparams, ProcessGroup* group);

}  // namespace composer::detail
