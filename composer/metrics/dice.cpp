#include <composer/metrics/dice.h>

#include <ATen/ATen.h>

#include <composer/metrics/detail/targets.h>

namespace composer {
namespace {

/// Keeps the ratio defined for a class that is neither predicted nor true.
constexpr double epsilon = 1e-5;

}  // namespace

at::Tensor dice_loss(const at::Tensor& logits, const ClassTargets& targets,
                     const DiceOptions& options) {
  const at::Tensor scores = logits.to(at::promote_types(logits.scalar_type(), at::kFloat));
  const at::Tensor wanted = detail::wanted_probabilities(targets, scores);
  const at::Tensor counts = wanted.sum(1, /*keepdim=*/true).ne(0);
  const at::Tensor predicted = (options.sigmoid ? scores.sigmoid() : scores.softmax(1)) * counts;

  // Each of these is [N, C], or [1, C] for the whole batch.
  const auto area = [&](const at::Tensor& values) {
    const at::Tensor sums = values.unsqueeze(-1).flatten(2).sum(2);
    return options.batch ? sums.sum(0, /*keepdim=*/true) : sums;
  };
  const at::Tensor overlap = area(predicted * wanted);
  const at::Tensor truth = area(options.squared_pred ? wanted.square() : wanted);
  const at::Tensor both = truth + area(options.squared_pred ? predicted.square() : predicted);
  const at::Tensor whole = options.jaccard ? 2 * (both - overlap) : both;
  const at::Tensor losses = 1 - ((2 * overlap + epsilon) / (whole + epsilon));

  const at::Tensor scored = options.ignore_absent_classes
                                ? truth.sum(0, /*keepdim=*/true).gt(0).expand_as(losses)
                                : at::ones_like(losses, at::kBool);
  return (losses * scored).sum() / scored.sum().clamp_min(1);
}

}  // namespace composer
