// Evaluation sets take what they leave unset, such as classes and statistics, from the training
// set. Each function throws ConfigError for one that cannot give an honest score.
#pragma once

#include <cstdint>

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Of a run. Only prediction does without targets.
enum class Purpose : uint8_t { training, evaluation, prediction };

/// Does nothing to a run that has no training set.
void follow_training_data(RunHparams& run);

/// For a run that does not train.
COMPOSER_API void drop_training_data(RunHparams& run, Purpose purpose);

}  // namespace composer::detail
