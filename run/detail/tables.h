// Evaluation tables take their features, classes and statistics from the training table.
#pragma once

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// For a run that trains, whose evaluation tables must have the targets too.
void follow_training_table(RunHparams& run);

/// For a run that does not train. Its tables may lack the targets.
COMPOSER_API void drop_training_data(RunHparams& run);

}  // namespace composer::detail
