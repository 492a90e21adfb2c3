// Samples that lie on a GPU. `rows` are there too, and picking them makes the host wait for
// nothing.
#pragma once

#include <cstdint>
#include <span>

#include <ATen/core/Tensor.h>

#include <composer/core/batch.h>

namespace composer::detail {

/// A copy on the current GPU, for `keep_on_gpu`. Throws ConfigError if there is none, and
/// OutOfMemoryError if the samples do not fit.
Batch kept_on_gpu(const Batch& samples);

/// As `gather_rows`, which keeps the strides.
at::Tensor gather_on_gpu(const at::Tensor& source, const at::Tensor& rows);

/// `offsets` is a copy of the source's on the GPU. The host needs `indices`, of which `rows` are
/// the remainders, for the lengths that a jagged tensor keeps there. The source has no weights.
KeyedJaggedTensor gather_on_gpu(const KeyedJaggedTensor& source, const at::Tensor& offsets,
                                std::span<const int64_t> indices, const at::Tensor& rows);

}  // namespace composer::detail
