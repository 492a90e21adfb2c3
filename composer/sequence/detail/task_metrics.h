// Pax's metrics and predictions, under its names.
#pragma once

#include <functional>

#include <composer/core/model.h>
#include <composer/sequence/token_batch.h>

namespace composer::detail {

/// What a batch's logits are judged by: with Pax's smoothing, and with the batch's if `for_loss`.
struct Judge {
  double label_smoothing_prob = 0;
  int64_t vocab_size = 0;

  TokenTargets targets(const Batch& batch, bool for_loss) const;
};

Metrics prediction_metrics(const Judge& judge);

/// They read the outputs of decoding, and count nothing while `has_decoded` is false.
Metrics decoding_metrics(bool has_source, const std::function<bool()>& has_decoded);

/// Adds the scores of each token and row, and their totals.
void add_predictions(Outputs& outputs, const Batch& batch, const Judge& judge);

}  // namespace composer::detail
