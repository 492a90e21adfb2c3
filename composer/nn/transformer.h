#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/core/outputs.h>
#include <composer/nn/activation.h>
#include <composer/nn/attention.h>
#include <composer/nn/embedding.h>
#include <composer/nn/key_value_cache.h>
#include <composer/nn/layer.h>

namespace composer::nn {

struct TransformerOptions {
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 1;
  /// Of the feed-forward layers.
  int64_t hidden_width = 4 * width;
  /// How many positions are learnt. Unset: they are sinusoids, and have no limit.
  std::optional<int64_t> positions;
  /// For messages: the key that sets `positions`.
  std::string positions_key = "n_positions";
  /// Multiplies the token embeddings, but not the head that shares them.
  double embedding_scale = 1;
  ActivationKind activation = ActivationKind::gelu_new;
  bool causal = true;
  /// Whether each layer also attends to an encoder's output.
  bool cross_attention = false;
  /// Whether scores are divided by the root of the head size, and by the layer's number.
  bool scales_by_head_size = true;
  bool scales_by_layer = false;
  double embedding_dropout = 0;
  double attention_dropout = 0;
  double residual_dropout = 0;
  double layer_norm_epsilon = 1e-5;
  /// Of the first weights.
  double deviation = 0.02;
};

/// An encoder's output [rows, tokens, width], with the tokens that it was given.
struct Memory {
  at::Tensor states;
  Tokens tokens;
};

/// A stack of layers that normalise first, with the parameters of Hugging Face's GPT2Model. It is a
/// decoder, or without `causal` an encoder. Each layer is a segment.
class COMPOSER_API Transformer : public Layer {
 public:
  /// Throws ConfigError unless `heads` divides `width`.
  explicit Transformer(const TransformerOptions& transformer_options);

  /// The last hidden states [rows, tokens, width]. With a cache, `tokens` are the new ones, and
  /// none is padding. `cross_attention` needs the memory.
  at::Tensor run(const Tokens& tokens, const Memory& memory = {}, KeyValueCache* cache = nullptr);
  at::Tensor forward(const at::Tensor& ids) override { return run({ids}); }
  /// The logits of hidden states, by the token embeddings.
  DeferredLogits head(at::Tensor hidden) const;

  const TransformerOptions options;

 private:
  // The embeddings are in no slot, so that sharding leaves the head whole.
  std::shared_ptr<Embedding> token_embedding_;
  std::shared_ptr<PositionEmbedding> position_embedding_;
  const Slot& dropout_;
  std::shared_ptr<Layer> blocks_;
  const Slot& norm_;
};

}  // namespace composer::nn
