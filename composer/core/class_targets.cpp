#include <composer/core/class_targets.h>

#include <ATen/ATen.h>

namespace composer {
namespace {

at::Tensor probabilities_of(const at::Tensor& labels, int64_t num_classes) {
  if (labels.is_floating_point()) return labels;
  // Ignored labels fall into an extra first class, which is then cut off.
  const at::Tensor one_hot = at::one_hot(labels.to(at::kLong).clamp_min(-1) + 1, num_classes + 1);
  return one_hot.slice(-1, 1).movedim(-1, 1).to(at::kFloat);
}

at::Tensor count_of(const at::Tensor& labels) {
  if (!labels.is_floating_point()) return labels.ge(0).sum();
  const int64_t num_classes = labels.dim() > 1 ? labels.size(1) : 1;
  return at::scalar_tensor(labels.numel() / num_classes, labels.options().dtype(at::kLong));
}

}  // namespace

at::Tensor ClassTargets::dense(int64_t num_classes) const {
  at::Tensor targets =
      mix([&](const at::Tensor& part) { return probabilities_of(part, num_classes); });
  if (smoothing == 0) return targets;
  return at::lerp(targets, targets.mean(1, /*keepdim=*/true).expand_as(targets), smoothing);
}

at::Tensor ClassTargets::count() const { return mix(count_of); }

}  // namespace composer
