// Tallies are float64. A metric that has counted nothing is NaN.
#pragma once

#include <cstdint>
#include <string>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/metric.h>

namespace composer {

/// A metric whose tally is a sum and a count, and whose value is their ratio.
class COMPOSER_API MeanMetric : public Metric {
 public:
  at::Tensor compute(const at::Tensor& tally) const override;

 protected:
  /// From two 0-dim tensors.
  static at::Tensor tally_of(const at::Tensor& sum, const at::Tensor& count);
};

// The classification metrics compare the output `logits` with field 1. They leave out ignored
// labels, weigh mixed ones by their shares and disregard smoothing. A single logit with
// floating-point labels is read as the log-odds of a yes-or-no question.

/// The share of targets whose class is among the `top_k` highest logits.
class COMPOSER_API Accuracy : public MeanMetric {
 public:
  /// Throws ConfigError if `top_k` is below 1.
  explicit Accuracy(int64_t top_k = 1);

  /// `Accuracy`, or such as `Top5Accuracy`.
  std::string name() const override;
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;

 private:
  int64_t top_k_;
};

/// In nats, for each target that counts.
class COMPOSER_API CrossEntropy : public MeanMetric {
 public:
  std::string name() const override { return "CrossEntropy"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

// The regression metrics compare the output `predictions` with field 1.

class COMPOSER_API MeanSquaredError : public MeanMetric {
 public:
  std::string name() const override { return "MeanSquaredError"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

class COMPOSER_API MeanAbsoluteError : public MeanMetric {
 public:
  std::string name() const override { return "MeanAbsoluteError"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
};

/// The share of the targets' variance that the predictions explain, averaged over the outputs. An
/// output whose target is constant scores 1 if it is predicted exactly, and 0 otherwise.
class COMPOSER_API R2Score : public Metric {
 public:
  std::string name() const override { return "R2Score"; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override;
  at::Tensor compute(const at::Tensor& tally) const override;
};

}  // namespace composer
