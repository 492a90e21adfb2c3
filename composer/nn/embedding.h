#pragma once

#include <cstdint>
#include <string>

#include <composer/base/export.h>
#include <composer/nn/layer.h>

namespace composer::nn {

/// From ids of any shape to their rows of `weight`. An id that has no row is an Error.
class COMPOSER_API Embedding : public Layer {
 public:
  struct Options {
    int64_t rows = 0;
    int64_t width = 0;
    /// This row gets no gradient from a lookup. Negative: none.
    int64_t padding_id = -1;
    /// For messages: what an id is, and the key that sets `rows`.
    std::string id_name = "token id";
    std::string size_key = "vocab_size";
  };

  explicit Embedding(Options embedding_options);
  at::Tensor forward(const at::Tensor& ids) override;

  const Options options;
  /// [rows, width], which starts standard normal.
  at::Tensor weight;
};

/// From positions of any shape to a vector for each.
class COMPOSER_API PositionEmbedding : public Layer {
 public:
  /// Learnt, for the first `positions`, a number that the key `size_key` sets.
  PositionEmbedding(int64_t positions, int64_t width, std::string size_key);
  /// Sines and then cosines, with wavelengths from 2π to 10,000 × 2π, for any position.
  explicit PositionEmbedding(int64_t width);

  at::Tensor forward(const at::Tensor& positions) override;
  /// Zeroes and freezes it, and lifts its limit, for a model whose attention knows positions.
  void switch_off();

  /// Undefined unless it is learnt.
  at::Tensor weight;

 private:
  int64_t width_;
  std::string size_key_;
  bool is_off_ = false;
};

}  // namespace composer::nn
