#include <composer/sequence/language_model.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include <composer/base/error.h>
#include <composer/hparams/schema.h>
#include <composer/sequence/detail/decoding.h>
#include <composer/sequence/detail/reach.h>
#include <composer/sequence/detail/task_metrics.h>
#include <composer/sequence/detail/token_scores.h>

namespace composer {
namespace {

detail::Judge judge_of(const LanguageModel::Parts& parts) {
  return {parts.label_smoothing_prob, parts.decoder->options.vocab_size};
}

void check_length(const nn::Tokens& tokens, const detail::Reach& reach) {
  const at::Tensor& positions = tokens.positions;
  reach.check(positions.defined() ? positions.max().item<int64_t>() + 1 : tokens.ids.size(1),
              "raise that, or shorten the rows");
}

}  // namespace

LanguageModel::LanguageModel(Parts parts) : Model(parts.network), parts_(std::move(parts)) {
  if (!parts_.decoder) {
    throw ConfigError("a language model needs a decoder, but was given a null pointer");
  }
  parts_.decoding = validated(parts_.decoding, "decoder");
  const auto size = static_cast<double>(parts_.decoder->options.vocab_size);
  if (const double most = (size - 1) / size; parts_.label_smoothing_prob > most) {
    throw ConfigError(
        "label_smoothing_prob is {}, which makes the label the least likely of {} tokens; lower it",
        parts_.label_smoothing_prob, size);
  }
  if (parts_.decoding.eos_id >= parts_.decoder->options.vocab_size) {
    throw ConfigError("decoder.eos_id is {}, but the model's vocab_size is only {}; lower it",
                      *parts_.decoding.eos_id, parts_.decoder->options.vocab_size);
  }
}

nn::Memory LanguageModel::encode(const Batch& batch) const {
  if (!parts_.encoder) return {};
  const nn::Tokens tokens = source_tokens(batch);
  return {parts_.encoder->run(tokens), tokens};
}

Outputs LanguageModel::score(const Batch& batch) const {
  const nn::Memory memory = encode(batch);
  Outputs outputs;
  outputs.set("logits", parts_.decoder->head(parts_.decoder->run(target_tokens(batch), memory)));
  // Reading them computes them whole.
  if (!parts_.decoder->fast_paths()) outputs["logits"];
  if (parts_.return_predictions && !network().is_training()) {
    detail::add_predictions(outputs, batch, judge_of(parts_));
  }
  return outputs;
}

Outputs LanguageModel::forward(const Batch& batch) {
  const bool decodes = parts_.decoding.in_evaluation && !network().is_training();
  const NamedTensors decoded = decodes ? decode(batch, parts_.decoding) : NamedTensors();
  Outputs outputs = score(batch);
  for (const auto& [name, tensor] : decoded) outputs.set(name, tensor);
  return outputs;
}

Outputs LanguageModel::predict(const Batch& batch) {
  const bool has_prompts = batch.contains(detail::prompt_numbers);
  if (parts_.decoding.seqlen == 0 && !has_prompts) return forward(batch);
  const NamedTensors decoded = decode(batch, parts_.decoding);
  Outputs outputs = parts_.return_predictions && !has_prompts ? score(batch) : Outputs();
  for (const auto& [name, value] : batch.fields()) outputs.set(name, detail::data_of(value));
  for (const auto& [name, tensor] : decoded) outputs.set(name, tensor);
  return outputs;
}

NamedTensors LanguageModel::loss(const Outputs& outputs, const Batch& batch) {
  const TokenTargets targets = judge_of(parts_).targets(batch, /*for_loss=*/true);
  return {{"total", detail::score_tokens(outputs, targets).mean()}};
}

NamedTensors LanguageModel::loss_weights(const Batch& batch) const {
  return {{"total", next_token_targets(batch).weights.sum()}};
}

at::Tensor LanguageModel::sample_losses(const Outputs& outputs, const Batch& batch) {
  const at::NoGradGuard no_grad;
  const TokenTargets targets = judge_of(parts_).targets(batch, /*for_loss=*/true);
  const at::Tensor weighted = detail::score_tokens(outputs, targets).each * targets.weights;
  return detail::TokenScores{weighted.sum(1), targets.weights.sum(1)}.mean();
}

void LanguageModel::check_evaluation_data(const Dataset& data) const {
  constexpr int64_t rows_at_once = 64;
  const detail::Reach target_reach(*parts_.decoder);
  const detail::Reach source_reach(has_source() ? *parts_.encoder : *parts_.decoder);
  const bool may_be_too_long =
      data.shape().sequence_length > std::min(target_reach.positions, source_reach.positions);
  // Reading a stream would move it on.
  const int64_t size = data.size().value_or(0);
  const int64_t rows = may_be_too_long ? size : std::min(size, rows_at_once);
  for (int64_t first = 0; first < rows; first += rows_at_once) {
    std::vector<int64_t> indices(std::min(rows_at_once, rows - first));
    std::iota(indices.begin(), indices.end(), first);
    const Batch batch = data.batch(indices, RandomKey(0));
    check_length(target_tokens(batch), target_reach);
    if (has_source()) check_length(source_tokens(batch), source_reach);
    // Throws if there are no labels.
    next_token_targets(batch);
    if (parts_.decoding.in_evaluation) check_decoding(batch, parts_.decoding);
  }
}

Metrics LanguageModel::metrics() const {
  return with_decoding_metrics(detail::prediction_metrics(judge_of(parts_)));
}

Metrics LanguageModel::decoding_metrics() const {
  return detail::decoding_metrics(has_source(), [] { return true; });
}

Metrics LanguageModel::with_decoding_metrics(Metrics metrics) const {
  if (!parts_.decoding.in_evaluation) return metrics;
  const auto evaluates = [network = parts_.network] { return !network->is_training(); };
  std::ranges::copy(detail::decoding_metrics(has_source(), evaluates), std::back_inserter(metrics));
  return metrics;
}

std::shared_ptr<const Tokenizer> LanguageModel::tokenizer() const {
  if (!tokenizer_) tokenizer_ = parts_.tokenizer ? parts_.tokenizer() : nullptr;
  return *tokenizer_;
}

}  // namespace composer
