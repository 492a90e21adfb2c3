#include <composer/metrics/metrics.h>

#include <algorithm>
#include <limits>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/base/error.h>
#include <composer/metrics/detail/targets.h>
#include <composer/metrics/losses.h>

namespace composer {
namespace {

struct Classification {
  at::Tensor logits;
  ClassTargets targets;
};

Classification classification_of(const Outputs& outputs, const Batch& batch) {
  const at::Tensor logits = outputs["logits"].detach();
  ClassTargets targets = batch.class_targets(1);
  targets.smoothing = 0;
  if (logits.dim() < 2 || logits.size(1) != 1 || !targets.labels.is_floating_point()) {
    return {logits, targets};
  }
  const auto add_other_class = [&](at::Tensor& labels) {
    const at::Tensor yes = detail::fit_labels(labels, logits).values;
    labels = at::cat({1 - yes, yes}, 1);
  };
  add_other_class(targets.labels);
  for (ClassTargets::Mixed& other : targets.mixed) add_other_class(other.labels);
  return {at::cat({at::zeros_like(logits), logits}, 1), targets};
}

// Both are float64, with a row for each sample and a column for each output.
struct Regression {
  at::Tensor targets;
  at::Tensor errors;
};

Regression regression_of(const Outputs& outputs, const Batch& batch) {
  const auto as_rows = [](const at::Tensor& t) { return t.unsqueeze(-1).flatten(1); };
  const at::Tensor predictions = outputs["predictions"].detach().to(at::kDouble);
  const at::Tensor targets = detail::fit_targets(batch[1], predictions);
  return {as_rows(targets), as_rows(predictions - targets)};
}

at::Tensor element_count(const at::Tensor& tensor) {
  return at::scalar_tensor(tensor.numel(), tensor.options());
}

// The rows of R2Score's tally. Deviations are from the mean, since sums of raw squares would cancel
// for targets far from zero.
struct Spread {
  at::Tensor samples;
  at::Tensor mean;
  at::Tensor squared_deviations;
  at::Tensor squared_errors;

  static Spread of(const at::Tensor& tally) { return {tally[0], tally[1], tally[2], tally[3]}; }
  at::Tensor tally() const {
    return at::stack({samples, mean, squared_deviations, squared_errors});
  }
};

}  // namespace

at::Tensor MeanMetric::compute(const at::Tensor& tally) const { return tally[0] / tally[1]; }

at::Tensor MeanMetric::tally_of(const at::Tensor& sum, const at::Tensor& count) {
  return at::stack({sum.to(at::kDouble), count.to(at::kDouble)});
}

Accuracy::Accuracy(int64_t top_k) : top_k_(top_k) {
  if (top_k < 1) throw ConfigError("Accuracy's top_k is {}; it must be at least 1", top_k);
}

std::string Accuracy::name() const {
  return top_k_ == 1 ? "Accuracy" : fmt::format("Top{}Accuracy", top_k_);
}

at::Tensor Accuracy::tally(const Outputs& outputs, const Batch& batch) const {
  const Classification task = classification_of(outputs, batch);
  const auto count_hits = [&](const detail::Labels& labels) {
    const at::Tensor guesses =
        top_k_ == 1 ? task.logits.argmax(1, /*keepdim=*/true)
                    : std::get<1>(task.logits.topk(std::min(top_k_, task.logits.size(1)), 1));
    const at::Tensor truth =
        labels.values.is_floating_point() ? labels.values.argmax(1) : labels.values;
    return guesses.eq(truth.unsqueeze(1)).sum(at::kDouble);
  };
  const at::Tensor hits = detail::mix_over_labels(task.targets, task.logits, count_hits);
  return tally_of(hits, task.targets.count());
}

at::Tensor CrossEntropy::tally(const Outputs& outputs, const Batch& batch) const {
  const auto [logits, targets] = classification_of(outputs, batch);
  const at::Tensor mean = cross_entropy(logits, targets).to(at::kDouble);
  const at::Tensor count = targets.count();
  return tally_of(mean * count, count);
}

at::Tensor MeanSquaredError::tally(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor errors = regression_of(outputs, batch).errors;
  return tally_of(errors.square().sum(), element_count(errors));
}

at::Tensor MeanAbsoluteError::tally(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor errors = regression_of(outputs, batch).errors;
  return tally_of(errors.abs().sum(), element_count(errors));
}

at::Tensor R2Score::tally(const Outputs& outputs, const Batch& batch) const {
  const auto [targets, errors] = regression_of(outputs, batch);
  const int64_t samples = targets.size(0);
  const at::Tensor mean = targets.sum(0) / std::max<int64_t>(samples, 1);
  return Spread{.samples = at::full_like(mean, samples),
                .mean = mean,
                .squared_deviations = (targets - mean).square().sum(0),
                .squared_errors = errors.square().sum(0)}
      .tally();
}

// The pairwise update of Chan, Golub and LeVeque (1979).
at::Tensor R2Score::merge(const at::Tensor& a, const at::Tensor& b) const {
  const Spread first = Spread::of(a);
  const Spread second = Spread::of(b);
  const at::Tensor samples = first.samples + second.samples;
  const at::Tensor second_share = second.samples / samples.clamp_min(1);
  const at::Tensor between = (second.mean - first.mean).square() * first.samples * second_share;
  return Spread{
      .samples = samples,
      .mean = at::lerp(first.mean, second.mean, second_share),
      .squared_deviations = first.squared_deviations + second.squared_deviations + between,
      .squared_errors = first.squared_errors + second.squared_errors}
      .tally();
}

at::Tensor R2Score::compute(const at::Tensor& tally) const {
  const auto [samples, mean, deviations, errors] = Spread::of(tally);
  const at::Tensor scores =
      at::where(deviations.eq(0), errors.eq(0).to(at::kDouble), 1 - (errors / deviations));
  return scores.masked_fill(samples.eq(0), std::numeric_limits<double>::quiet_NaN()).mean();
}

}  // namespace composer
