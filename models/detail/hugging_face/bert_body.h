// What BERT's two tasks do alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include <composer/base/error.h>
#include <composer/core/detail/checks_data.h>
#include <composer/models/detail/hugging_face/config.h>
#include <composer/models/detail/hugging_face/twin.h>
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

/// The task `Task`, with BERT as its body.
template <class Task>
class BertModel : public TwinModel<Task>, public ChecksData {
 public:
  using TwinModel<Task>::TwinModel;

  /// Reads all rows if the dataset says that some may be too long, and the first if it cannot say.
  void check_evaluation_data(const Dataset& data) const override {
    constexpr int64_t rows_at_once = 64;
    const int64_t positions = this->config().size("max_position_embeddings");
    const auto longest = data.shape().sequence_length;
    if ((longest && *longest <= positions) || has_alibi(this->network())) return;
    // Reading a stream would move it on.
    const int64_t size = data.size().value_or(0);
    const int64_t rows = longest ? size : std::min(size, rows_at_once);
    for (int64_t first = 0; first < rows; first += rows_at_once) {
      std::vector<int64_t> indices(std::min(rows_at_once, rows - first));
      std::iota(indices.begin(), indices.end(), first);
      const nn::Tokens tokens = target_tokens(data.batch(indices, RandomKey(0)));
      const int64_t length = tokens.positions.defined() ? tokens.positions.max().item<int64_t>() + 1
                                                        : tokens.ids.size(1);
      if (length <= positions) continue;
      throw ConfigError(
          "a row of {} tokens is too long, since the model's max_position_embeddings is {}; raise "
          "that, or shorten the rows",
          length, positions);
    }
  }
};

}  // namespace composer::detail
