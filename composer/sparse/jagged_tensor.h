#pragma once

#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// Gives a tensor of the same length, such as a copy on another device.
using TensorChange = std::function<at::Tensor(const at::Tensor&)>;

/// Rows of different lengths, stored one after another. Parts that do not fit each other, and rows
/// out of range, are an Error.
class COMPOSER_API JaggedTensor {
 public:
  /// Row i is the next `lengths[i]` entries of `values`. `weights`, if defined, has one for each.
  JaggedTensor(at::Tensor values, const at::Tensor& lengths, at::Tensor weights = {});
  /// Row i is the entries from `offsets[i]` up to `offsets[i + 1]`.
  static JaggedTensor from_offsets(at::Tensor values, const at::Tensor& offsets,
                                   at::Tensor weights = {});

  const at::Tensor& values() const { return values_; }
  /// Undefined if there are none.
  const at::Tensor& weights() const { return weights_; }
  /// Where each row starts, then where the last one ends. It is int64 and stays on the CPU, so that
  /// slicing never waits for a device.
  const at::Tensor& offsets() const { return offsets_; }
  at::Tensor lengths() const { return offsets_.diff(); }
  int64_t rows() const { return offsets_.size(0) - 1; }

  /// Views of the rows in [begin, end).
  JaggedTensor slice(int64_t begin, int64_t end) const;
  /// Copies of the rows at `indices`, which may repeat.
  JaggedTensor select(const at::Tensor& indices) const;
  /// The same rows over other values, or with other weights.
  JaggedTensor with_values(at::Tensor values) const;
  JaggedTensor with_weights(at::Tensor weights) const;
  /// Changes the values, and the weights if there are any.
  JaggedTensor map(const TensorChange& change) const;

  /// Does not wait for a copy to an accelerator.
  JaggedTensor to(at::Device device) const;
  /// With values and weights in pinned memory. Throws Error if there is no accelerator.
  JaggedTensor pinned() const;

 private:
  JaggedTensor() = default;
  /// Takes offsets that are known to be int64 on the CPU, and to ascend from 0.
  static JaggedTensor over(at::Tensor offsets, at::Tensor values, at::Tensor weights);

  at::Tensor values_;
  at::Tensor offsets_;
  at::Tensor weights_;
};

}  // namespace composer
