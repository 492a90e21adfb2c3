#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// Features by name, in order.
template <class Value>
using Features = std::vector<std::pair<std::string, Value>>;

/// Dense features side by side, in one matrix with a row for each sample.
class COMPOSER_API KeyedTensor {
 public:
  /// Key i has the next `length_per_key[i]` columns of `values`.
  KeyedTensor(std::vector<std::string> keys, std::span<const int64_t> length_per_key,
              at::Tensor values);
  /// Each feature is [samples] or [samples, width]. No feature gives a matrix of 0 × 0.
  static KeyedTensor from_dict(const Features<at::Tensor>& features);

  const std::vector<std::string>& keys() const { return keys_; }
  const at::Tensor& values() const { return values_; }
  /// How many columns each key has.
  std::vector<int64_t> length_per_key() const;
  /// Each key's first column, then the number of columns.
  const std::vector<int64_t>& offset_per_key() const { return offset_per_key_; }

  /// A view of the key's columns. Throws Error if there is no such key.
  at::Tensor operator[](std::string_view key) const;
  Features<at::Tensor> to_dict() const;
  /// The same keys over another matrix of the same width, such as some of these samples.
  KeyedTensor with_values(at::Tensor values) const;

  /// For each group, the columns of its keys side by side, from whichever tensor has each.
  static std::vector<at::Tensor> regroup(std::span<const KeyedTensor> tensors,
                                         const std::vector<std::vector<std::string>>& groups);

 private:
  at::Tensor columns_of(size_t index) const;

  std::vector<std::string> keys_;
  std::vector<int64_t> offset_per_key_;
  at::Tensor values_;
};

}  // namespace composer
