#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/sparse/jagged_tensor.h>
#include <composer/sparse/keyed_tensor.h>

namespace composer {

/// Several jagged features of the same samples, in TorchRec's layout: all rows of the first key,
/// then those of the next.
class COMPOSER_API KeyedJaggedTensor {
 public:
  /// No keys and no samples.
  KeyedJaggedTensor();
  /// `lengths[k * samples + b]` counts the values of key k in sample b. `weights`, if defined, has
  /// one for each value.
  KeyedJaggedTensor(std::vector<std::string> keys, at::Tensor values, const at::Tensor& lengths,
                    at::Tensor weights = {});
  /// `rows` has all samples of the first key, then those of the next.
  KeyedJaggedTensor(std::vector<std::string> keys, JaggedTensor rows);
  /// Each feature's values are [n] or [n, 1]. All have weights, or none.
  static KeyedJaggedTensor from_jt_dict(const Features<JaggedTensor>& features);
  /// Of dense and sparse COO tensors, each as `to_jagged` converts it.
  static KeyedJaggedTensor from_dict(const Features<at::Tensor>& features);
  /// The keys of all parts, which have the same samples. It undoes `split`.
  static KeyedJaggedTensor concat(std::span<const KeyedJaggedTensor> parts);
  /// The samples of all parts, which have the same keys. It undoes `slice`.
  static KeyedJaggedTensor concat_samples(std::span<const KeyedJaggedTensor> parts);

  const std::vector<std::string>& keys() const { return keys_; }
  /// The number of samples.
  int64_t stride() const;
  const at::Tensor& values() const { return rows_.values(); }
  const at::Tensor& weights() const { return rows_.weights(); }
  /// These two are int64, and stay on the CPU.
  at::Tensor lengths() const { return rows_.lengths(); }
  const at::Tensor& offsets() const { return rows_.offsets(); }
  /// How many values each key has, over all samples.
  std::vector<int64_t> length_per_key() const;
  /// Each key's first value, then the number of values.
  std::vector<int64_t> offset_per_key() const;

  /// Views of one key's values and weights. Throws Error if there is no such key.
  JaggedTensor operator[](std::string_view key) const;
  Features<JaggedTensor> to_dict() const;

  /// The keys at `indices`, which may repeat or leave out some.
  KeyedJaggedTensor permute(std::span<const int64_t> indices) const;
  /// Views of runs of keys, which have these sizes and cover all keys.
  std::vector<KeyedJaggedTensor> split(std::span<const int64_t> sizes) const;
  /// The samples in [begin, end) of every key.
  KeyedJaggedTensor slice(int64_t begin, int64_t end) const;
  /// Copies of the samples at `indices`, which may repeat.
  KeyedJaggedTensor select(const at::Tensor& indices) const;
  /// Changes the values, and the weights if there are any.
  KeyedJaggedTensor map(const TensorChange& change) const { return {keys_, rows_.map(change)}; }

  /// Does not wait for a copy to an accelerator.
  KeyedJaggedTensor to(at::Device device) const { return {keys_, rows_.to(device)}; }
  /// With values and weights in pinned memory. Throws Error if there is no accelerator.
  KeyedJaggedTensor pinned() const { return {keys_, rows_.pinned()}; }

 private:
  /// The rows in [begin, end) of a tensor, counted through all its keys.
  struct Run {
    const KeyedJaggedTensor* from;
    int64_t begin;
    int64_t end;
  };

  JaggedTensor rows_of(int64_t key_index) const;
  /// The runs one after another, with weights if this tensor has them. One run gives views.
  KeyedJaggedTensor joined(std::vector<std::string> keys, std::vector<Run> runs) const;

  std::vector<std::string> keys_;
  JaggedTensor rows_;
};

}  // namespace composer
