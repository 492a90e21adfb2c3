// The checks and conversions that losses and metrics share.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/core/class_targets.h>

namespace composer::detail {

/// Labels that fit their logits: int64 indices [N, ...] or probabilities [N, C, ...].
struct Labels {
  /// What every ignored index is set to.
  static constexpr int ignored = -1;

  at::Tensor values;
  /// False also when only the device could tell.
  bool all_count = true;
};

/// Throws Error if the labels do not fit the logits. On a GPU, one out of range is a device error.
Labels fit_labels(const at::Tensor& labels, const at::Tensor& logits);

/// ClassTargets::dense, of labels that have been fitted to the logits, and in their type.
at::Tensor wanted_probabilities(ClassTargets targets, const at::Tensor& logits);

/// Regression targets in the shape and type of the predictions. Throws Error if they do not fit.
at::Tensor fit_targets(const at::Tensor& targets, const at::Tensor& predictions);

/// ClassTargets::mix, over labels that have been fitted to the logits.
template <class Measure>
at::Tensor mix_over_labels(const ClassTargets& targets, const at::Tensor& logits, Measure measure) {
  return targets.mix([&](const at::Tensor& labels) { return measure(fit_labels(labels, logits)); });
}

}  // namespace composer::detail
