#pragma once

#include <functional>

#include <composer/checkpoint/detail/copy_weights.h>
#include <composer/trainer/detail/saved_state.h>
#include <composer/trainer/detail/starting_point.h>

namespace composer::detail {

/// Loads a checkpoint into a run that may differ from the one that saved it. A part that has no
/// saved state starts afresh, and saved state that has no part is dropped.
///
/// The weights go into the whole model. Then `shard` cuts it, and the rest is restored in rows.
/// A collective.
void resume(const Checkpoint& checkpoint, const LoadHparams& hparams, const StatefulParts& parts,
            const Renames& renames, State& state, const std::function<void()>& shard);

/// Compares two results of Model::tensors, and finds the tensors that have changed their names.
Renames find_renames(const NamedTensors& before, const NamedTensors& after);

}  // namespace composer::detail
