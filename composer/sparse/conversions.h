// Between jagged tensors and dense or sparse ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/sparse/jagged_tensor.h>

namespace composer {

/// A dense tensor gives one value for each row, without a copy. A sparse COO tensor gives each row
/// its entries, in the order of their coordinates; entries at one coordinate are all kept.
COMPOSER_API JaggedTensor to_jagged(const at::Tensor& tensor);

/// Joins rows that differ only in their first dimension, as TorchRec's `from_dense` does.
COMPOSER_API JaggedTensor from_rows(std::span<const at::Tensor> rows);
/// A view of each row: TorchRec's `to_dense`.
COMPOSER_API std::vector<at::Tensor> to_rows(const JaggedTensor& jagged);

/// [rows, length, ...], where `length` defaults to the longest row's. Longer rows lose their tail.
COMPOSER_API at::Tensor to_padded_dense(const JaggedTensor& jagged,
                                        std::optional<int64_t> length = std::nullopt,
                                        const at::Scalar& padding = 0);

}  // namespace composer
