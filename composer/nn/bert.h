#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/outputs.h>
#include <composer/nn/activation.h>
#include <composer/nn/attention.h>
#include <composer/nn/embedding.h>
#include <composer/nn/layer.h>
#include <composer/nn/splittable.h>

namespace composer::nn {

/// The sizes of a Bert, and of the layers that are built on one.
struct COMPOSER_API BertOptions {
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 1;
  /// Of the feed-forward layers.
  int64_t hidden_width = 4 * width;
  int64_t positions = 512;
  int64_t token_types = 2;
  /// Its embedding starts at zero, and gets no gradient from a lookup. Negative: none.
  int64_t padding_id = 0;
  ActivationKind activation = ActivationKind::gelu;
  double dropout = 0;
  double attention_dropout = 0;
  double layer_norm_epsilon = 1e-12;
  /// Of the first weights.
  double deviation = 0.02;

  /// Layers as BERT starts them.
  AnyLayer linear(int64_t inputs, int64_t outputs) const;
  AnyLayer layer_norm() const;
};

/// Attention and then a feed-forward layer, each added to its input and then normalised.
class COMPOSER_API BertLayer : public Layer, public Splittable {
 public:
  explicit BertLayer(const BertOptions& bert_options);

  at::Tensor forward(const at::Tensor& input) override { return forward_with(input, {}); }
  /// Within a Bert, the side inputs say which tokens are visible.
  at::Tensor forward_with(const at::Tensor& input, const SideInputs& side) override;
  std::vector<Split> splits() override;

  /// Whether the feed-forward layer is still the one that it was built with.
  bool has_own_feed_forward() const;
  /// `block` takes the place of that layer, with its residual sum and its norm, as `output`.
  void replace_feed_forward(AnyLayer block);

  const BertOptions options;

 private:
  class Widening;
  class Narrowing;
  class SelfAttention;

  const Slot& attention_;
  Slot& intermediate_;
  Slot& output_;
};

/// An encoder with the parameters of Hugging Face's BertModel, less its pooler. Each layer is a
/// segment. Keep it in no slot, so that sharding leaves the head whole.
class COMPOSER_API Bert : public Layer {
 public:
  /// Throws ConfigError unless `heads` divides `width`, and `padding_id` is below `vocab_size`.
  explicit Bert(const BertOptions& bert_options);

  /// The last hidden states [rows, tokens, width]. Undefined `types` are all 0.
  at::Tensor run(const Tokens& tokens, const at::Tensor& types = {});
  at::Tensor forward(const at::Tensor& ids) override { return run({ids}); }
  /// The logits of hidden states, by the token embeddings.
  DeferredLogits head(at::Tensor hidden, at::Tensor bias) const;

  const BertOptions options;

 private:
  class Embeddings;

  std::shared_ptr<Embeddings> embeddings_;
  std::shared_ptr<Layer> layers_;
};

}  // namespace composer::nn
