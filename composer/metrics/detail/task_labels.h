#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/batch.h>

namespace composer::detail {

/// Both are float32.
struct TaskLabels {
  /// [B, tasks].
  at::Tensor labels;
  /// [B]; ones if the batch has none.
  at::Tensor weights;
};

/// The fields of those names. Throws DataError if they do not fit the logits [B, tasks], if a
/// label is no probability, or if a weight is negative or not finite. A GPU reports values later.
COMPOSER_API TaskLabels task_labels(const Batch& batch, const at::Tensor& logits);

}  // namespace composer::detail
