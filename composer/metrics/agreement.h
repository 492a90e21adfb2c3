// GLUE's measures of how well predictions agree with field 1. Each is computed over all samples at
// once, and not averaged over batches.
#pragma once

#include <string>

#include <composer/base/export.h>
#include <composer/core/metric.h>

namespace composer {
namespace detail {

/// Its tally [3, C] counts how often each class is the label, has the highest logit, and both.
class COMPOSER_API ConfusionMetric : public Metric {
 public:
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

}  // namespace detail

// These two read the output `logits` [N, C], and leave out negative labels.

/// The harmonic mean of precision and recall for class 1; 0 if that is never true nor predicted.
class COMPOSER_API BinaryF1Score : public detail::ConfusionMetric {
 public:
  std::string name() const override { return "BinaryF1Score"; }
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// For any number of classes; 0 if all labels, or all predictions, are the same.
class COMPOSER_API MatthewsCorrCoef : public detail::ConfusionMetric {
 public:
  std::string name() const override { return "MatthewsCorrCoef"; }
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// The correlation between the ranks of the `predictions` and those of the targets, with one of
/// each for a sample. Ties share their mean rank; 0 if either side is constant. Its tally keeps 16
/// bytes for each sample.
class COMPOSER_API SpearmanCorrCoef : public Metric {
 public:
  std::string name() const override { return "SpearmanCorrCoef"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override;
  at::Tensor compute(const at::Tensor& tally) const override;
};

}  // namespace composer
