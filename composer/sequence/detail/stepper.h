#pragma once

#include <cstdint>
#include <optional>

#include <composer/nn/transformer.h>

namespace composer::detail {

/// Runs a decoder on rows that grow in step, without autograd. The rows end together, so the
/// shorter ones begin with a gap, to which nothing attends.
class Stepper {
 public:
  /// For rows of up to `capacity` places. Without a cache, each step reads them from the start.
  Stepper(nn::Transformer& decoder, nn::Memory memory, at::IntArrayRef gaps, int64_t capacity,
          bool use_cache);

  /// Appends ids [rows, places] from the CPU, and returns their hidden states.
  at::Tensor feed(const at::Tensor& ids);
  /// Keeps these rows, in this order. One may repeat.
  void select(at::IntArrayRef rows);

  /// Float [rows, vocabulary], from hidden states [rows, width].
  at::Tensor logits(const at::Tensor& hidden) const;
  /// The log-probability of each row's token, on the CPU. There may be very many rows.
  at::Tensor logprobs(const at::Tensor& hidden, at::IntArrayRef tokens) const;

 private:
  /// `ids` are in the last of `length` places.
  nn::Tokens placed(const at::Tensor& ids, int64_t length) const;

  nn::Transformer& decoder_;
  at::Device device_;
  nn::Memory memory_;
  /// [rows, 1], or undefined if there are none.
  at::Tensor gaps_;
  std::optional<nn::KeyValueCache> cache_;
  at::Tensor seen_;
};

}  // namespace composer::detail
