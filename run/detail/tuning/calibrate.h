// The probes of a calibration, each for a process of its own.
#pragma once

#include <vector>

#include <composer/core/process_group.h>
#include <composer/run/run_hparams.h>
#include <composer/tuner/calibration.h>

namespace composer::detail {

/// Looks at the model, and trains it on a few small microbatches with each of the thread counts.
/// It configures the process, with no `memory_limit`, and leaves `links` empty.
Calibration calibrate_model(RunHparams run, const std::vector<int>& thread_counts);

/// Times the group's collectives. Every rank must call it.
Link calibrate_link(ProcessGroup& group);

}  // namespace composer::detail
