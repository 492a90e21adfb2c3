// Pooling of channels-last images. ATen's keeps its input, and an index of 64 bits for each
// maximum, where this keeps a byte; and it gives an average's gradient in the other layout.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer::kernels {

enum class PoolingKind : uint8_t { max, average, adaptive_average };

struct PoolingOptions {
  PoolingKind kind = PoolingKind::max;
  /// Of the first two kinds. An average counts the padding as zeros.
  int64_t kernel_size = 2;
  int64_t stride = kernel_size;
  int64_t padding = 0;
  /// The size of an adaptive average's output.
  int64_t height = 1;
  int64_t width = 1;
};

/// Ours for a batch of channels-last fp32 on a CPU, with 8 channels or more, and for a maximum
/// windows of up to 16 x 16.
COMPOSER_API at::Tensor pool2d(const at::Tensor& input, const PoolingOptions& options);

/// The same in ATen's operations.
COMPOSER_API at::Tensor pool2d_reference(const at::Tensor& input, const PoolingOptions& options);

}  // namespace composer::kernels
