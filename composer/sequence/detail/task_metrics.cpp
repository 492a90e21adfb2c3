#include <composer/sequence/detail/task_metrics.h>

#include <string>
#include <utility>

#include <ATen/ATen.h>

#include <composer/metrics/metrics.h>
#include <composer/sequence/detail/token_scores.h>

namespace composer::detail {
namespace {

struct Tally {
  at::Tensor sum;
  at::Tensor weight;
};

enum class Result : uint8_t { mean, sum };

class TaskMetric final : public MeanMetric {
 public:
  using Count = std::function<Tally(const Outputs&, const Batch&)>;

  TaskMetric(std::string name, Count count, Result result = Result::mean)
      : name_(std::move(name)), count_(std::move(count)), result_(result) {}

  std::string name() const override { return name_; }
  at::Tensor tally(const Outputs& outputs, const Batch& batch) const override {
    const auto [sum, weight] = count_(outputs, batch);
    return sum.defined() ? tally_of(sum, weight) : at::empty({0});
  }
  at::Tensor compute(const at::Tensor& tally) const override {
    return result_ == Result::sum ? tally[0] : MeanMetric::compute(tally);
  }

 private:
  std::string name_;
  Count count_;
  Result result_;
};

Tally sum_over_rows(const at::Tensor& values) {
  return {values.sum(at::kDouble), at::ones_like(values).sum(at::kDouble)};
}

/// Whether each row decoded its labels, no more and no fewer. Prompts have none, and do not count.
at::Tensor exact_matches(const Outputs& outputs, const Batch& batch) {
  const at::Tensor decoded = outputs["output_ids"].slice(1, 1);
  if (!batch.contains("tgt.labels")) return decoded.new_empty({0});
  const at::Tensor labels = batch.class_targets("tgt.labels").labels;
  at::Tensor real = target_tokens(batch).real;
  if (!real.defined()) real = at::ones_like(labels, at::kBool);
  const at::Tensor fitted = at::constant_pad_nd(decoded, {0, labels.size(1) - decoded.size(1)});
  return (fitted == labels).logical_or(real.logical_not()).all(1) &
         (outputs["decode_lengths"] - 1 == real.sum(1));
}

/// Every place that has a token for its label counts once, whatever its weight.
TokenTargets unweighted(const Batch& batch, TokenTargets targets, int64_t vocab_size) {
  at::Tensor counts = targets.weights != 0;
  if (batch.contains("ids") || batch.contains("tgt.ids")) {
    const at::Tensor labels =
        batch.class_targets(batch.contains("tgt.ids") ? "tgt.labels" : "labels").labels;
    counts = (labels >= 0) & (labels < vocab_size);
    targets.labels = (labels * counts).to(at::kLong);
  }
  targets.weights = counts.to(at::kFloat);
  return targets;
}

}  // namespace

TokenTargets Judge::targets(const Batch& batch, bool for_loss) const {
  TokenTargets targets = next_token_targets(batch);
  if (!for_loss) targets.smoothing = 0;
  if (label_smoothing_prob == 0) return targets;
  // Pax spreads its share over the other tokens, and ours goes to the label too.
  const auto size = static_cast<double>(vocab_size);
  const double share = label_smoothing_prob * size / (size - 1);
  targets.smoothing += share * (1 - targets.smoothing);
  return targets;
}

Metrics prediction_metrics(const Judge& judge) {
  const auto cross_entropy = [judge](const Outputs& outputs, const Batch& batch) {
    const TokenTargets targets = judge.targets(batch, /*for_loss=*/false);
    const TokenScores scores = shared_token_scores(outputs, targets, next_token_targets);
    return Tally{scores.sum, scores.weight};
  };
  const auto correct = [judge](const Outputs& outputs, const Batch& batch) {
    const TokenTargets targets = judge.targets(batch, /*for_loss=*/false);
    const TokenScores scores = shared_token_scores(outputs, targets, next_token_targets);
    return Tally{(targets.weights * (scores.likeliest == targets.labels)).sum(), scores.weight};
  };
  const auto weights = [](const Outputs& /*outputs*/, const Batch& batch) {
    return sum_over_rows(next_token_targets(batch).weights.sum(1));
  };
  // No layer of these networks has a loss of its own.
  const auto auxiliary = [](const Outputs& /*outputs*/, const Batch& batch) {
    return sum_over_rows(target_tokens(batch).ids.new_zeros({batch.samples()}));
  };
  return {std::make_shared<TaskMetric>("avg_xent", cross_entropy),
          std::make_shared<TaskMetric>("log_pplx", cross_entropy),
          std::make_shared<TaskMetric>("aux_loss", auxiliary),
          std::make_shared<TaskMetric>("total_loss", cross_entropy),
          std::make_shared<TaskMetric>("fraction_of_correct_next_step_preds", correct),
          std::make_shared<TaskMetric>("num_predictions", weights, Result::sum)};
}

Metrics decoding_metrics(bool has_source, const std::function<bool()>& has_decoded) {
  Metrics metrics;
  const auto add = [&](const char* name, Result result, const auto& by_row) {
    const auto count = [=](const Outputs& outputs, const Batch& batch) {
      return has_decoded() ? sum_over_rows(by_row(outputs, batch)) : Tally{};
    };
    metrics.push_back(std::make_shared<TaskMetric>(name, count, result));
  };
  add("num_decoded", Result::sum, [](const Outputs& outputs, const Batch& /*batch*/) {
    return at::ones_like(outputs["decode_lengths"]);
  });
  add(has_source ? "decode_length" : "decoded_length", Result::mean,
      [](const Outputs& outputs, const Batch& /*batch*/) { return outputs["decode_lengths"]; });
  if (has_source) add("exact_match", Result::mean, exact_matches);
  return metrics;
}

void add_predictions(Outputs& outputs, const Batch& batch, const Judge& judge) {
  const at::Tensor logits = outputs["logits"].to(at::kFloat);
  const TokenTargets targets = judge.targets(batch, /*for_loss=*/false);
  const at::Tensor each =
      score_tokens({{"logits", logits}}, unweighted(batch, targets, judge.vocab_size)).each;
  const at::Tensor weighted = each * targets.weights;
  const TokenScores totals{weighted.sum(), targets.weights.sum()};
  outputs.set("log_probs", logits.log_softmax(-1));
  outputs.set("per_example_argmax", logits.argmax(-1));
  outputs.set("per_example_xent", each);
  outputs.set("per_token_xent", weighted);
  outputs.set("per_sequence_xent", weighted.sum(1));
  outputs.set("total_xent", totals.sum);
  outputs.set("total_weight", totals.weight);
  outputs.set("avg_xent", totals.mean());
  outputs.set("total_loss", totals.mean());
}

}  // namespace composer::detail
