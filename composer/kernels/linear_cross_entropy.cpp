#include <composer/kernels/linear_cross_entropy.h>

#include <ATen/ATen.h>

namespace composer::kernels {

CrossEntropies cross_entropies(const at::Tensor& logits, const WeightedLabels& targets) {
  const at::Tensor precise = logits.to(at::promote_types(logits.scalar_type(), at::kFloat));
  const at::Tensor counts = targets.weights != 0;
  const at::Tensor each =
      at::where(counts,
                at::cross_entropy_loss(precise, targets.labels, {}, at::Reduction::None,
                                       /*ignore_index=*/-100, targets.smoothing),
                0);
  return {(each * targets.weights).sum(), each.detach(), precise.argmax(1) * counts};
}

CrossEntropies linear_cross_entropies(const at::Tensor& hidden, const at::Tensor& weight,
                                      const at::Tensor& bias, const WeightedLabels& targets) {
  return cross_entropies(at::linear(hidden, weight, bias), targets);
}

}  // namespace composer::kernels
