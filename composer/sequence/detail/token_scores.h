#pragma once

#include <composer/base/export.h>
#include <composer/core/outputs.h>
#include <composer/sequence/token_batch.h>

namespace composer::detail {

/// How well the output `logits` [rows, tokens, vocabulary] predicts its targets.
struct COMPOSER_API TokenScores {
  /// 0-dim: the weighted sum of the cross-entropies, which alone has a gradient, and of the
  /// weights.
  at::Tensor sum;
  at::Tensor weight;
  /// [rows, tokens]: each cross-entropy, and the likeliest token. Both are 0 where the weight is.
  at::Tensor each;
  at::Tensor likeliest;

  /// The loss: 0 if no target counts.
  at::Tensor mean() const;
};

/// Logits that are still deferred are never built whole. A label on the CPU that is no token is an
/// Error.
COMPOSER_API TokenScores score_tokens(const Outputs& outputs, const TokenTargets& targets);

/// The same for a metric. Without autograd, those whose targets have one `origin` and one smoothing
/// share one pass over the logits.
TokenScores shared_token_scores(const Outputs& outputs, const TokenTargets& targets,
                                TokenTargets (*origin)(const Batch&));

}  // namespace composer::detail
