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

struct TaskColumn {
  int64_t column = 0;
  /// Unless it is empty, it ends the metric's name, as in `AUROC_reply`.
  std::string name;
};

/// Unless a subclass sums them, its tally keeps each sample's logit, label and weight: 12 bytes.
class COMPOSER_API TaskMetric : public Metric {
 public:
  std::string name() const override { return name_; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override;

 protected:
  TaskMetric(std::string_view measure, const TaskColumn& task);

 private:
  std::string name_;
  int64_t column_;
};

/// The exact share, by weight, of the pairs of a positive and a negative sample in which the
/// positive has the higher logit. A tie counts half. A label above 0.5 is positive.
class COMPOSER_API AUROC : public TaskMetric {
 public:
  explicit AUROC(const TaskColumn& task = {}) : TaskMetric("AUROC", task) {}
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// Relative cross-entropy: by how many percent it is below that of always predicting the mean
/// label. Its tally is three sums.
class COMPOSER_API RCE : public TaskMetric {
 public:
  explicit RCE(const TaskColumn& task = {}) : TaskMetric("RCE", task) {}
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override;
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override { return a.add(b); }
  at::Tensor compute(const at::Tensor& tally) const override;
};

/// RCE once the probabilities are scaled so that their mean over all samples is the mean label.
class COMPOSER_API NRCE : public TaskMetric {
 public:
  explicit NRCE(const TaskColumn& task = {}) : TaskMetric("NRCE", task) {}
  at::Tensor compute(const at::Tensor& tally) const override;
};

}  // namespace composer
