#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// What a classifier should predict. Smoothing and mixing stay symbolic, so that a loss need not
/// build a row of probabilities for every sample.
struct COMPOSER_API ClassTargets {
  /// Other labels, shaped like `labels`, that make up a share of each target.
  struct Mixed {
    at::Tensor labels;
    double share = 0;
  };

  /// Class indices [N, ...], of which negative ones are ignored, or probabilities [N, C, ...].
  at::Tensor labels;
  /// The share of each target that is spread evenly over all classes.
  double smoothing = 0;
  /// `labels` keep the share that these leave.
  std::vector<Mixed> mixed;

  /// Applies `measure` to each tensor of labels, and mixes the results as the labels are mixed.
  template <class Measure>
  at::Tensor mix(const Measure& measure) const {
    const at::Tensor own = measure(labels);
    at::Tensor sum = own;
    for (const Mixed& other : mixed) sum = sum.add(measure(other.labels).sub(own).mul(other.share));
    return sum;
  }

  /// Probabilities [N, C, ...], smoothed and mixed. An ignored label gives zeros.
  at::Tensor dense(int64_t num_classes) const;
  /// How many targets count, as a 0-dim tensor on their device.
  at::Tensor count() const;
};

}  // namespace composer
