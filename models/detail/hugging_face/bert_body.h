// What BERT's two tasks do alike.
#pragma once

#include <composer/models/detail/hugging_face/config.h>
#include <composer/models/detail/transformer_size.h>
#include <composer/nn/bert.h>
#include <composer/sequence/token_batch.h>

namespace composer::detail {

inline nn::BertOptions bert_options(const ModelConfig& config) {
  return fitting_in_memory(nn::BertOptions{
      .vocab_size = config.size("vocab_size"),
      .width = config.size("hidden_size"),
      .layers = config.size("num_hidden_layers"),
      .heads = config.size("num_attention_heads"),
      .hidden_width = config.size("intermediate_size"),
      .positions = config.size("max_position_embeddings"),
      .token_types = config.size("type_vocab_size"),
      .padding_id = config["pad_token_id"].is_null() ? -1 : config.size("pad_token_id"),
      .activation = config.activation("hidden_act"),
      .dropout = config.real("hidden_dropout_prob"),
      .attention_dropout = config.real("attention_probs_dropout_prob"),
      .layer_norm_epsilon = config.real("layer_norm_eps"),
      .deviation = config.real("initializer_range")});
}

/// The last hidden states for the batch's tokens.
inline at::Tensor encode(nn::Bert& bert, const Batch& batch) {
  return bert.run(target_tokens(batch),
                  batch.contains("token_type_ids") ? batch["token_type_ids"] : at::Tensor());
}

}  // namespace composer::detail
