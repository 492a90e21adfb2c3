// Each loss is a 0-dim mean, computed in at least fp32. If no target counts, it and its gradient
// are zero. Shapes that do not fit are an Error, as is a label on the CPU that names no class.
#pragma once

#include <array>
#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/core/class_targets.h>

namespace composer {

/// The first two are for a Classifier, and the others for a Regressor.
enum class Loss : uint8_t { cross_entropy, binary_cross_entropy_with_logits, mse, l1, huber };

constexpr auto enum_names(Loss /*unused*/) {
  return std::to_array<EnumName<Loss>>({
      {"cross_entropy", Loss::cross_entropy},
      {"soft_cross_entropy", Loss::cross_entropy},
      {"binary_cross_entropy_with_logits", Loss::binary_cross_entropy_with_logits},
      {"mse", Loss::mse},
      {"l1", Loss::l1},
      {"huber", Loss::huber},
  });
}

/// Softmax cross-entropy of logits [N, C, ...], averaged over the targets that count.
COMPOSER_API at::Tensor cross_entropy(const at::Tensor& logits, const ClassTargets& targets);

/// Sigmoid cross-entropy of logits [N, C, ...], summed over the classes and averaged over the
/// targets that count. Qualify the call: ATen has a function of this name, for probabilities.
COMPOSER_API at::Tensor binary_cross_entropy(const at::Tensor& logits, const ClassTargets& targets);

/// The mean over all elements. The shapes are equal, or [N] and [N, 1]. Huber's delta is 1.
COMPOSER_API at::Tensor regression_loss(Loss loss, const at::Tensor& predictions,
                                        const at::Tensor& targets);

namespace detail {

constexpr bool is_regression(Loss loss) {
  return loss == Loss::mse || loss == Loss::l1 || loss == Loss::huber;
}

}  // namespace detail
}  // namespace composer
