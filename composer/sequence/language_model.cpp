#include <composer/sequence/language_model.h>

#include <utility>

#include <composer/sequence/token_scores.h>

namespace composer {

LanguageModel::LanguageModel(Parts parts) : Model(parts.network), parts_(std::move(parts)) {}

Outputs LanguageModel::forward(const Batch& batch) {
  nn::Memory memory;
  if (parts_.encoder) {
    memory.tokens = source_tokens(batch);
    memory.states = parts_.encoder->run(memory.tokens);
  }
  Outputs outputs;
  outputs.set("logits", parts_.decoder->head(parts_.decoder->run(target_tokens(batch), memory)));
  // Reading them computes them whole.
  if (!parts_.decoder->fast_paths()) outputs["logits"];
  return outputs;
}

NamedTensors LanguageModel::loss(const Outputs& outputs, const Batch& batch) {
  return {{"total", score_tokens(outputs, next_token_targets(batch)).mean()}};
}

NamedTensors LanguageModel::loss_weights(const Batch& batch) const {
  return {{"total", next_token_targets(batch).weights.sum()}};
}

}  // namespace composer
