// Means over all the target tokens that count, of the output `logits`. Smoothing is disregarded.
#pragma once

#include <string>
#include <utility>

#include <composer/base/export.h>
#include <composer/metrics/metrics.h>
#include <composer/sequence/token_batch.h>

namespace composer {

/// In nats for each token.
class COMPOSER_API LanguageCrossEntropy : public MeanMetric {
 public:
  /// `next_token_targets`, `masked_token_targets`, or a function of your own.
  using Targets = TokenTargets (*)(const Batch&);

  explicit LanguageCrossEntropy(Targets targets, std::string name = "LanguageCrossEntropy")
      : targets_(targets), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;

 private:
  Targets targets_;
  std::string name_;
};

/// The exponential of the next tokens' cross-entropy.
class COMPOSER_API Perplexity : public LanguageCrossEntropy {
 public:
  Perplexity() : LanguageCrossEntropy(next_token_targets, "Perplexity") {}
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// The share of masked tokens that have the highest logit in their place.
class COMPOSER_API MaskedAccuracy : public MeanMetric {
 public:
  std::string name() const override { return "MaskedAccuracy"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

}  // namespace composer
