#include <composer/metrics/agreement.h>

#include <cmath>

#include <ATen/ATen.h>

#include <composer/metrics/detail/targets.h>

namespace composer {
namespace {

constexpr int64_t label_row = 0;
constexpr int64_t guess_row = 1;
constexpr int64_t hit_row = 2;

at::Tensor count_by_class(const at::Tensor& indices, const at::Tensor& counts, int64_t classes) {
  const at::Tensor ones = counts.to(at::kDouble);
  return ones.new_zeros({classes}).index_add_(0, indices, ones);
}

at::Tensor ratio_or_zero(const at::Tensor& numerator, const at::Tensor& denominator) {
  return at::where(denominator == 0, 0.0, numerator / denominator);
}

at::Tensor unless_empty(const at::Tensor& value, const at::Tensor& counts) {
  return at::where(counts.sum() == 0, NAN, value);
}

/// Twice each value's rank, less the mean of those.
at::Tensor centred_ranks(const at::Tensor& column) {
  const at::Tensor values = column.contiguous();
  const at::Tensor sorted = std::get<0>(values.sort());
  const at::Tensor below = at::searchsorted(sorted, values);
  const at::Tensor up_to = at::searchsorted(sorted, values, /*out_int32=*/false, /*right=*/true);
  return (below + up_to - values.numel()).to(at::kDouble);
}

}  // namespace

at::Tensor detail::ConfusionMetric::tally(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor logits = outputs["logits"].detach();
  const int64_t classes = logits.size(1);
  const at::Tensor guesses = logits.argmax(1).flatten();
  const auto count = [&](const Labels& labels) {
    const at::Tensor truth =
        (labels.values.is_floating_point() ? labels.values.argmax(1) : labels.values).flatten();
    return at::stack({count_by_class(truth.clamp_min(0), truth >= 0, classes),
                      count_by_class(guesses, truth >= 0, classes),
                      count_by_class(guesses, truth == guesses, classes)});
  };
  return mix_over_labels(batch.class_targets(1), logits, count);
}

at::Tensor BinaryF1Score::compute(const at::Tensor& tally) const {
  return unless_empty(
      ratio_or_zero(2 * tally[hit_row][1], tally[label_row][1] + tally[guess_row][1]), tally);
}

at::Tensor MatthewsCorrCoef::compute(const at::Tensor& tally) const {
  const at::Tensor actual = tally[label_row];
  const at::Tensor guessed = tally[guess_row];
  const at::Tensor samples = actual.sum();
  const at::Tensor covariance = (tally[hit_row].sum() * samples) - guessed.dot(actual);
  const at::Tensor variances =
      (samples.square() - guessed.dot(guessed)) * (samples.square() - actual.dot(actual));
  return unless_empty(ratio_or_zero(covariance, variances.sqrt()), tally);
}

at::Tensor SpearmanCorrCoef::tally(const Outputs& outputs, const Batch& batch) const {
  const at::Tensor predictions = outputs["predictions"].detach().to(at::kDouble);
  return at::stack({predictions.flatten(), detail::fit_targets(batch[1], predictions).flatten()},
                   1);
}

at::Tensor SpearmanCorrCoef::merge(const at::Tensor& a, const at::Tensor& b) const {
  return at::cat({a, b});
}

at::Tensor SpearmanCorrCoef::compute(const at::Tensor& tally) const {
  if (tally.numel() == 0) return tally.new_full({}, NAN);
  const at::Tensor x = centred_ranks(tally.select(1, 0));
  const at::Tensor y = centred_ranks(tally.select(1, 1));
  const at::Tensor correlation = ratio_or_zero(x.dot(y), (x.dot(x) * y.dot(y)).sqrt());
  // A NaN would be ranked like any value.
  return at::where(tally.isnan().any(), NAN, correlation);
}

}  // namespace composer
