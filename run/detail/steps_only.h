#pragma once

#include <cstdint>

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Leaves only what a training step does, for exactly `steps` steps.
void reduce_to_steps(RunHparams& run, int64_t steps);

}  // namespace composer::detail
