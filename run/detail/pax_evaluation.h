// What Pax's evaluation has beside ours.
#pragma once

#include <cstdint>
#include <memory>

#include <composer/run/detail/pax_hparams.h>
#include <composer/trainer/trainer.h>

namespace composer::detail {

/// An evaluator, labelled `eval_train`, of some batches of the training data. A stream must not be
/// the one that training reads.
Evaluator training_evaluator(std::shared_ptr<Dataset> data, int64_t batches);

/// Gives every evaluator the metrics that are asked for. Throws ConfigError for an unknown key.
void aggregate_metrics(const PaxMetrics& metrics, TrainerOptions& options);

}  // namespace composer::detail
