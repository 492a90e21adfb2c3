#pragma once

#include <composer/cli/launch.h>

namespace composer::cli {

/// Searches, and shows the trials and the winner. Returns what best.yaml holds.
RunHparams tune_run(const RunHparams& run, const Launch& launch, bool reuse_finished);

/// For a run that trains without tuning.
void note_idle_tuning(const RunHparams& run);

}  // namespace composer::cli
