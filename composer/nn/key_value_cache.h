#pragma once

#include <cstdint>
#include <map>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer::nn {

/// What a decoder's attention layers have seen of the tokens so far. Pass the same one to each
/// `Transformer::run` of a decoding, with autograd off.
class COMPOSER_API KeyValueCache {
 public:
  /// Each is [rows, heads, tokens, head size].
  struct Entry {
    at::Tensor keys;
    at::Tensor values;
  };

  /// For rows of up to `capacity` tokens.
  explicit KeyValueCache(int64_t capacity) : capacity_(capacity) {}

  /// The tokens that every layer has seen.
  int64_t length() const { return length_; }
  /// Stores a layer's entry for the new tokens, and returns it for all tokens. `layer` is any
  /// address that tells it from the others. Throws Error past the capacity.
  Entry extend(const void* layer, const Entry& fresh);
  /// After the last layer has seen so many new tokens.
  void advance(int64_t tokens) { length_ += tokens; }
  /// A layer's entry for the encoder's output: undefined until the layer fills it.
  Entry& of_memory(const void* layer) { return memory_[layer]; }

  /// Keeps these rows, in this order. One may repeat.
  void select(const at::Tensor& rows);

 private:
  int64_t capacity_;
  int64_t length_ = 0;
  std::map<const void*, Entry> own_;
  std::map<const void*, Entry> memory_;
};

}  // namespace composer::nn
