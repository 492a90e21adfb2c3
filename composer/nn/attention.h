#pragma once

#include <cstdint>
#include <optional>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/nn/key_value_cache.h>

namespace composer::nn {

/// A batch of token sequences. Each tensor is [rows, tokens], and all but `ids` may be undefined.
struct Tokens {
  at::Tensor ids;
  /// False for padding, to which nothing attends.
  at::Tensor real;
  /// In packed rows, a token attends only to those with its own number.
  at::Tensor segments;
  /// Undefined: the tokens' indices.
  at::Tensor positions;
};

/// Which keys each query may attend to, as booleans that broadcast to [rows, 1, queries, keys].
/// Undefined if that is all of them.
COMPOSER_API at::Tensor visibility(const Tokens& queries, const Tokens& keys);

struct AttentionOptions {
  /// Of the whole model, also where ranks divide them.
  int64_t heads = 1;
  int64_t head_size = 0;
  /// Whether a query sees no later key. The last query is at the last key's place.
  bool causal = false;
  /// Whether the keys are of another sequence.
  bool crosses = false;
  double dropout = 0;
  /// Unset: 1 / sqrt(head_size).
  std::optional<double> scale;
};

/// Multi-head attention between its projections, which are its owner's. It has no parameters.
class COMPOSER_API Attention : public torch::nn::Module {
 public:
  explicit Attention(const AttentionOptions& attention_options) : options(attention_options) {}

  /// From [rows, tokens, heads × head size] to a view [rows, heads, tokens, head size].
  at::Tensor split_heads(const at::Tensor& projected) const;
  /// Takes split heads, and `visible` from `visibility`.
  /// Returns [rows, queries, heads × head size].
  at::Tensor attend(const at::Tensor& queries, const KeyValueCache::Entry& seen,
                    const at::Tensor& visible) const;

  AttentionOptions options;
  /// Subtracts from each score the distance of the two tokens, times a slope for each head.
  bool alibi = false;
  /// Where ranks divide the heads, the first of those that this one is given.
  int64_t first_head = 0;
};

}  // namespace composer::nn
