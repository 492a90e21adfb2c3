#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// Rows of different lengths, stored one after another.
class COMPOSER_API JaggedTensor {
 public:
  /// Row i is the next `lengths[i]` entries of `values`.
  JaggedTensor(at::Tensor values, const at::Tensor& lengths);

  const at::Tensor& values() const { return values_; }
  /// Where each row starts, then where the last one ends. Stays on the CPU, so that slicing never
  /// waits for a device.
  const at::Tensor& offsets() const { return offsets_; }
  int64_t rows() const { return offsets_.size(0) - 1; }

  JaggedTensor slice(int64_t begin, int64_t end) const;
  /// The same rows over other values, such as a copy on another device.
  JaggedTensor with_values(at::Tensor values) const;

 private:
  at::Tensor values_;
  at::Tensor offsets_;
};

}  // namespace composer
