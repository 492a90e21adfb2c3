#pragma once

#include <memory>

#include <composer/base/export.h>
#include <composer/base/placement.h>
#include <composer/core/process_group.h>
#include <composer/run/run_hparams.h>
#include <composer/trainer/trainer.h>

namespace composer {

/// Builds a run's parts: opens its data, initialises its model from the seed, and expands the
/// shorthand keys into plugins. It reads the checkpoint to start from, if there is one.
/// With a process group, every rank must call it. Throws ConfigError for hparams that cannot work
/// together, and DataError for a file that is missing or damaged.
COMPOSER_API TrainerOptions assemble(RunHparams hparams,
                                     std::shared_ptr<ProcessGroup> process_group = nullptr);

/// Applies the run's process-wide keys, as the CLI does before it assembles.
COMPOSER_API void configure_process_for(const RunHparams& hparams, const Placement& placement = {});
/// The same, as a collective that also finds out which ranks share their CPUs.
COMPOSER_API void configure_process_for(const RunHparams& hparams, ProcessGroup& group);

}  // namespace composer
