// The runs that probes and trials make in place of the real one.
#pragma once

#include <optional>

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Only the profiled steps, with the algorithms as they are when they need the most memory, and on
/// synthetic data where that can be had.
RunHparams trial_run(RunHparams run);

/// The same with all the real datasets, to be opened and never downloaded. Unset if a trial has
/// them all already.
std::optional<RunHparams> data_probe_run(const RunHparams& run);

}  // namespace composer::detail
