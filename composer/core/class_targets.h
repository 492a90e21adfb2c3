#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// What a classifier should predict. Smoothing and mixing stay symbolic, so that a loss need not
/// build a row of probabilities for every sample.
struct COMPOSER_API ClassTargets {
  /// Class indices [N, ...], of which negative ones are ignored, or probabilities [N, C, ...].
  at::Tensor labels;
  /// The share of each target that is spread evenly over all classes.
  double smoothing = 0;
  /// If defined, the target is (1 - mix) x labels + mix x mixed_labels.
  at::Tensor mixed_labels;
  double mix = 0;

  /// Probabilities [N, C, ...], smoothed and mixed. An ignored label gives zeros.
  at::Tensor dense(int64_t num_classes) const;
  /// How many targets count, as a 0-dim tensor on their device.
  at::Tensor count() const;
};

}  // namespace composer
