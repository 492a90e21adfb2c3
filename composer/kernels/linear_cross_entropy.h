// An output layer and its softmax cross-entropy in one pass over chunks, so that the logits of a
// large vocabulary never exist whole.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer::kernels {

/// What each of N rows should predict.
struct WeightedLabels {
  /// Int64 [N], each a class.
  at::Tensor labels;
  /// Float [N].
  at::Tensor weights;
  /// The share of each target that is spread evenly over all classes.
  double smoothing = 0;
};

struct CrossEntropies {
  /// The weighted sum over the rows. Only this has a gradient.
  at::Tensor sum;
  /// [N]: each row's cross-entropy and its likeliest class. Both are 0 where the weight is.
  at::Tensor each;
  at::Tensor likeliest;
};

/// The reference, from logits [N, classes].
COMPOSER_API CrossEntropies cross_entropies(const at::Tensor& logits,
                                            const WeightedLabels& targets);

/// The same for linear(hidden, weight, bias), of which `bias` may be undefined. Differentiable
/// once.
COMPOSER_API CrossEntropies linear_cross_entropies(const at::Tensor& hidden,
                                                   const at::Tensor& weight, const at::Tensor& bias,
                                                   const WeightedLabels& targets);

}  // namespace composer::kernels
