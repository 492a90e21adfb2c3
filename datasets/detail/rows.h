// Rows of a dense tensor whose first dimension is the outermost in memory. Results keep its
// strides.
#pragma once

#include <cstdint>
#include <span>

#include <ATen/core/Tensor.h>

namespace composer::detail {

/// Throws Error unless each index is in [0, size).
void check_indices(std::span<const int64_t> indices, int64_t size);

/// Shares the memory and the version counter of `source`, but never its autograd history.
at::Tensor view_rows(const at::Tensor& source, int64_t first, int64_t count);

/// The source is on the CPU.
at::Tensor gather_rows(const at::Tensor& source, std::span<const int64_t> rows);

/// How many rows of this size are worth a thread of their own.
int64_t rows_per_thread(int64_t row_bytes);

}  // namespace composer::detail
