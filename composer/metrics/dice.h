#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/class_targets.h>

namespace composer {

struct DiceOptions {
  /// Turns each logit into a probability on its own, in place of a softmax over the classes.
  bool sigmoid = false;
  /// Squares the probabilities and the targets in the denominator.
  bool squared_pred = false;
  /// Scores intersection over union.
  bool jaccard = false;
  /// Measures each class over the whole batch, not in each sample. This couples the samples.
  bool batch = false;
  /// Leaves out the classes that no target of the batch has.
  bool ignore_absent_classes = false;
};

/// One minus the overlap of the predicted and the true region of each class, for logits
/// [N, C, ...], as a 0-dim mean in at least fp32. Ignored targets belong to no region. If no target
/// counts, the loss and its gradient are zero.
COMPOSER_API at::Tensor dice_loss(const at::Tensor& logits, const ClassTargets& targets,
                                  const DiceOptions& options = {});

}  // namespace composer
