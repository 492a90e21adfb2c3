#pragma once

#include <composer/cli/launch.h>

namespace composer::cli {

/// The run with the winner of a search, or with the strategy of the checkpoint that it resumes
/// from.
RunHparams tune_for_training(const Registry& registry, const RunHparams& run, const Launch& launch);

/// For a run that trains without tuning.
void note_idle_tuning(const RunHparams& run);

}  // namespace composer::cli
