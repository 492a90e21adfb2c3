// What mixup and cutmix have in common: each sample is mixed with another of its batch.
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/class_targets.h>

namespace composer {

/// Which sample is mixed into which, and how strongly.
struct Pairing {
  /// For each sample, the index of its partner: int64 [N], on any device.
  at::Tensor partners;
  /// How much of each result is the partner's.
  double share = 0;
};

/// Mixes floating-point values [N, ...]: inputs, regression targets or class probabilities.
COMPOSER_API at::Tensor mix_values(const at::Tensor& values, const Pairing& pairing);

/// Mixes class labels, which may be mixed or smoothed already, without making them dense.
COMPOSER_API ClassTargets mix_labels(const ClassTargets& targets, const Pairing& pairing);

}  // namespace composer
