// With `parallelism`, the ranks form a grid. Consecutive ones hold a model between them.
#pragma once

#include <composer/base/export.h>
#include <composer/core/state.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

/// Throws ConfigError for the settings that cannot go with `parallelism`, which must be set.
void check_mesh_rules(const TrainerHparams& hparams);

/// The fewest ranks that the run can train on.
inline int least_ranks(const TrainerHparams& hparams) {
  const MeshHparams mesh = hparams.parallelism ? hparams.parallelism->mesh : MeshHparams{};
  return mesh.data.value_or(1) * mesh.model;
}

/// How many of the ranks share out each batch. Throws ConfigError unless they fill the mesh.
COMPOSER_API int count_batch_shares(const TrainerHparams& hparams, int ranks);

/// Sets `state.data_axis`, unless every rank has samples of its own. A collective.
void form_data_axis(State& state, const TrainerHparams& hparams);

/// How many ranks hold the same samples. They are consecutive.
inline int sample_copies(const State& state) {
  return state.process_group->size() / state.data_group().size();
}

/// Whether that rank is the first of those. If only these add to a sum over all ranks, each sample
/// counts once and every rank gets the very same bits, even if their kernels round differently.
inline bool speaks_for_samples(const State& state, int rank) {
  return rank % sample_copies(state) == 0;
}

}  // namespace composer::detail
