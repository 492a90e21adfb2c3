#include <composer/metrics/losses.h>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/metrics/detail/targets.h>

namespace composer {
namespace {

using detail::Labels;

at::Tensor at_least_fp32(const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  return type == at::kFloat || type == at::kDouble ? tensor : tensor.to(at::kFloat);
}

// Sums the values [N, ...] of the targets that count.
at::Tensor counted_sum(const at::Tensor& values, const Labels& labels) {
  return (labels.all_count ? values : values.masked_fill(labels.values.lt(0), 0)).sum();
}

at::Tensor mean_over(const ClassTargets& targets, const at::Tensor& sum) {
  const at::Tensor count = targets.count();
  return sum / count.masked_fill(count.eq(0), 1);
}

at::Tensor smoothed_probabilities(const Labels& labels, double smoothing, const at::Tensor& like) {
  const ClassTargets targets{.labels = labels.values, .smoothing = smoothing};
  return targets.dense(like.size(1)).to(like.scalar_type());
}

at::Tensor summed_nll(const at::Tensor& log_probabilities, const at::Tensor& labels) {
  const auto nll = [&](at::Reduction::Reduction reduction) {
    return at::nll_loss_nd(log_probabilities, labels, {}, reduction, Labels::ignored);
  };
  // CUDA's own sum over pixels adds in any order, which `deterministic_mode` refuses.
  if (!labels.is_cpu() && labels.dim() > 1) return nll(at::Reduction::None).sum();
  return nll(at::Reduction::Sum);
}

at::Tensor summed_cross_entropy(const at::Tensor& log_probabilities, const Labels& labels,
                                double smoothing) {
  if (labels.values.is_floating_point()) {
    const at::Tensor wanted = smoothed_probabilities(labels, smoothing, log_probabilities);
    return -(log_probabilities * wanted).sum();
  }
  at::Tensor sum = summed_nll(log_probabilities, labels.values);
  if (smoothing == 0) return sum;
  return at::lerp(sum, -counted_sum(log_probabilities.mean(1), labels), smoothing);
}

}  // namespace

at::Tensor cross_entropy(const at::Tensor& logits, const ClassTargets& targets) {
  const Labels own = detail::fit_labels(targets.labels, logits);
  const at::Tensor log_probabilities = at_least_fp32(logits).log_softmax(1);
  // The usual case takes two operations, which matters in a step of a millisecond.
  if (own.all_count && !own.values.is_floating_point() && own.values.numel() > 0 &&
      targets.smoothing == 0 && targets.mixed.empty()) {
    return at::nll_loss_nd(log_probabilities, own.values);
  }
  const at::Tensor sum = targets.mix([&](const at::Tensor& labels) {
    const Labels fitted = labels.is_same(targets.labels) ? own : detail::fit_labels(labels, logits);
    return summed_cross_entropy(log_probabilities, fitted, targets.smoothing);
  });
  return mean_over(targets, sum);
}

at::Tensor binary_cross_entropy(const at::Tensor& logits, const ClassTargets& targets) {
  const at::Tensor scores = at_least_fp32(logits);
  const at::Tensor sum = detail::mix_over_labels(targets, logits, [&](const Labels& labels) {
    const at::Tensor wanted = smoothed_probabilities(labels, targets.smoothing, scores);
    const at::Tensor losses =
        at::binary_cross_entropy_with_logits(scores, wanted, {}, {}, at::Reduction::None);
    return counted_sum(losses.sum(1), labels);
  });
  return mean_over(targets, sum);
}

at::Tensor regression_loss(Loss loss, const at::Tensor& predictions, const at::Tensor& targets) {
  const at::Tensor predicted = at_least_fp32(predictions);
  const at::Tensor wanted = detail::fit_targets(targets, predicted);
  const auto reduction = predicted.numel() > 0 ? at::Reduction::Mean : at::Reduction::Sum;
  switch (loss) {
    case Loss::mse:
      return at::mse_loss(predicted, wanted, reduction);
    case Loss::l1:
      return at::l1_loss(predicted, wanted, reduction);
    case Loss::huber:
      return at::huber_loss(predicted, wanted, reduction);
    default:
      throw ConfigError("{} is no regression loss; use mse, l1 or huber", name_of(loss));
  }
}

}  // namespace composer
