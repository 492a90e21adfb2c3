#pragma once

#include <composer/trainer/detail/saved_state.h>
#include <composer/trainer/starting_point.h>

namespace composer::detail {

/// Loads a checkpoint into a run that may differ from the one that saved it. A part that has no
/// saved state starts afresh, and saved state that has no part is dropped.
void resume(const Checkpoint& checkpoint, const LoadHparams& hparams, const StatefulParts& parts,
            State& state);

}  // namespace composer::detail
