#pragma once

#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/base/placement.h>

namespace composer::detail {

/// The place of a task that srun has started. A batch script or an interactive shell has none.
std::optional<Placement> slurm_placement();

/// The step's first machine, and a port that follows from the numbers of the job and the step.
COMPOSER_API std::optional<std::string> slurm_master_address();
COMPOSER_API std::optional<int> slurm_master_port();

}  // namespace composer::detail
