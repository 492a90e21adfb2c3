#include <composer/sequence/token_metrics.h>

#include <ATen/ATen.h>

#include <composer/sequence/detail/token_scores.h>

namespace composer {
namespace {

TokenTargets unsmoothed(TokenTargets targets) {
  targets.smoothing = 0;
  return targets;
}

}  // namespace

at::Tensor LanguageCrossEntropy::tally(const Outputs& outputs, const Batch& batch) const {
  const detail::TokenScores scores =
      detail::shared_token_scores(outputs, unsmoothed(targets_(batch)), targets_);
  return tally_of(scores.sum.detach(), scores.weight);
}

at::Tensor Perplexity::compute(const at::Tensor& tally) const {
  return LanguageCrossEntropy::compute(tally).exp();
}

at::Tensor MaskedAccuracy::tally(const Outputs& outputs, const Batch& batch) const {
  const TokenTargets targets = unsmoothed(masked_token_targets(batch));
  const detail::TokenScores scores =
      detail::shared_token_scores(outputs, targets, masked_token_targets);
  return tally_of((scores.likeliest.eq(targets.labels) * targets.weights).sum(), scores.weight);
}

}  // namespace composer
