// Evaluation sets take their classes, and tables their features and statistics too, from the
// training set.
#pragma once

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// For a run that trains, whose evaluation tables must have the targets too.
void follow_training_data(RunHparams& run);

/// For a run that does not train. Its tables may lack the targets.
COMPOSER_API void drop_training_data(RunHparams& run);

}  // namespace composer::detail
