// Measures of how far a model puts the true end of each edge ahead of other entities.
#pragma once

#include <cstdint>
#include <string>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/metrics/metrics.h>

namespace composer {

/// The rank of each of the `scores` [B] among its row of `candidates` [B, C], as float64: 1, plus
/// the candidates that score higher, plus half of those that tie. Those where `left_out` is true,
/// such as the true entity itself, do not count. A NaN on either side counts against the score.
COMPOSER_API at::Tensor ranks_among(const at::Tensor& scores, const at::Tensor& candidates,
                                    const at::Tensor& left_out);

// These two read the output `ranks` [B], and sit out a pass that has none.

/// The mean reciprocal rank.
class COMPOSER_API MRR : public MeanMetric {
 public:
  std::string name() const override { return "MRR"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

/// The share of the ranks that are at most `k`.
class COMPOSER_API HitsAt : public MeanMetric {
 public:
  /// Throws ConfigError if `k` is below 1.
  explicit HitsAt(int64_t k);

  /// Such as `HitsAt10`.
  std::string name() const override;
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;

 private:
  int64_t k_;
};

/// The share of a forward pass's `negative_logits` that each of its `logits` is above, averaged
/// over the latter. A tie counts half.
class COMPOSER_API EdgeAUC : public MeanMetric {
 public:
  std::string name() const override { return "AUC"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

}  // namespace composer
