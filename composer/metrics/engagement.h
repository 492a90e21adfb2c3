// Measures of a ranker, which gives the odds that each sample leads to each kind of engagement.
// They read one column of the output `logits` [B, tasks] and of the field `labels`, and weigh the
// samples by the field `weights` if there is one. Each is NaN unless both outcomes occur.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/core/metric.h>

namespace composer {

/// Which task a metric measures.
struct TaskColumn {
  int64_t column = 0;
  /// Unless it is empty, it ends the metric's name, as in `AUROC_reply`.
  std::string name;
};

namespace detail {

/// Unless a subclass sums them, its tally keeps each sample's logit, label and weight: 12 bytes.
class COMPOSER_API EngagementMetric : public Metric {
 public:
  std::string name() const override { return name_; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override;

 protected:
  EngagementMetric(std::string_view measure, const TaskColumn& task);

 private:
  std::string name_;
  int64_t column_;
};

}  // namespace detail

/// The exact share, by weight, of the pairs of a positive and a negative sample in which the
/// positive has the higher logit. A tie counts half. A label above 0.5 is positive. Its tally keeps
/// 12 bytes for each sample.
class COMPOSER_API AUROC : public detail::EngagementMetric {
 public:
  explicit AUROC(const TaskColumn& task = {}) : EngagementMetric("AUROC", task) {}
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// Relative cross-entropy: by how many percent it is below that of always predicting the mean
/// label. Its tally is three sums.
class COMPOSER_API RCE : public detail::EngagementMetric {
 public:
  explicit RCE(const TaskColumn& task = {}) : EngagementMetric("RCE", task) {}
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override { return a.add(b); }
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// RCE once the probabilities are scaled so that their mean over all samples is the mean label. Its
/// tally keeps 12 bytes for each sample.
class COMPOSER_API NRCE : public detail::EngagementMetric {
 public:
  explicit NRCE(const TaskColumn& task = {}) : EngagementMetric("NRCE", task) {}
  at::Tensor compute(const at::Tensor& tally) const override;
};

}  // namespace composer
