#include <composer/metrics/engagement.h>

#include <cmath>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/metrics/detail/task_labels.h>

namespace composer {
namespace {

/// The columns of an EngagementMetric's tally, in float64.
struct Samples {
  explicit Samples(const at::Tensor& tally)
      : logits(tally.select(1, 0).to(at::kDouble)),
        labels(tally.select(1, 1).to(at::kDouble)),
        weights(tally.select(1, 2).to(at::kDouble)) {}

  at::Tensor logits;
  at::Tensor labels;
  at::Tensor weights;
};

/// With the-algorithm-ml's guards against a logarithm of 0.
at::Tensor cross_entropies(const at::Tensor& probabilities, const at::Tensor& labels) {
  constexpr double eps = 1e-7;
  const at::Tensor p = probabilities.clamp(eps, 1 - eps);
  return -(labels * (p + eps).log()) - ((1 - labels) * (1 - p + eps).log());
}

/// The weighted sums of the cross-entropies, of the labels and of their complements.
at::Tensor entropy_sums(const at::Tensor& probabilities, const Samples& samples) {
  const auto& [logits, labels, weights] = samples;
  return at::stack({cross_entropies(probabilities, labels), labels, 1 - labels}).mv(weights);
}

at::Tensor relative_cross_entropy(const at::Tensor& sums) {
  const at::Tensor weight = sums[1] + sums[2];
  const at::Tensor mean_label = sums[1] / weight;
  const at::Tensor ratio = sums[0] / weight / cross_entropies(mean_label, mean_label);
  return at::where(sums[1] * sums[2] > 0, 100 * (1 - ratio), NAN);
}

}  // namespace

detail::EngagementMetric::EngagementMetric(std::string_view measure, const TaskColumn& task)
    : name_(fmt::format("{}{}{}", measure, task.name.empty() ? "" : "_", task.name)),
      column_(task.column) {}

at::Tensor detail::EngagementMetric::tally(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor logits = outputs["logits"].detach().to(at::kFloat);
  const auto [labels, weights] = task_labels(batch, logits);
  return at::stack({logits.select(1, column_), labels.select(1, column_), weights}, 1);
}

at::Tensor detail::EngagementMetric::merge(const at::Tensor& a, const at::Tensor& b) const {
  return at::cat({a, b});
}

at::Tensor AUROC::compute(const at::Tensor& tally) const {
  const Samples samples(tally.index_select(0, tally.select(1, 0).argsort()));
  const auto runs = at::unique_consecutive(samples.logits, /*return_inverse=*/true);
  const at::Tensor& scores = std::get<0>(runs);
  const at::Tensor& score_of = std::get<1>(runs);
  const auto weight_by_score = [&](const at::Tensor& counted) {
    return at::zeros_like(scores).index_add_(0, score_of, samples.weights * counted);
  };
  const at::Tensor positive = weight_by_score(samples.labels > 0.5);
  const at::Tensor negative = weight_by_score(samples.labels <= 0.5);
  const at::Tensor beaten = negative.cumsum(0) - (negative / 2);
  const at::Tensor pairs = positive.sum() * negative.sum();
  // A NaN would be sorted like any value, and 0 / 0 would be printed as -nan.
  return at::where(scores.isnan().any() | (pairs == 0), NAN, positive.dot(beaten) / pairs);
}

at::Tensor RCE::tally(const Outputs& outputs, const Batch& batch) const {
  const Samples samples(EngagementMetric::tally(outputs, batch));
  return entropy_sums(samples.logits.sigmoid(), samples);
}

at::Tensor RCE::compute(const at::Tensor& tally) const { return relative_cross_entropy(tally); }

at::Tensor NRCE::compute(const at::Tensor& tally) const {
  const Samples samples(tally);
  const at::Tensor probabilities = samples.logits.sigmoid();
  const at::Tensor scale = samples.labels.dot(samples.weights) / probabilities.dot(samples.weights);
  return relative_cross_entropy(entropy_sums(probabilities * scale, samples));
}

}  // namespace composer
