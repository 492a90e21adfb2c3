// BatchNorm, a residual add, ReLU and pooling as one operation. Fusing them halves the passes over
// memory, and ATen's own channels-last kernel sums whole channels in fp32, which loses three
// digits.
#pragma once

#include <functional>
#include <optional>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/kernels/pooling.h>

namespace composer::kernels {

struct BatchNormArguments {
  at::Tensor weight;
  at::Tensor bias;
  /// Updated in place while training.
  at::Tensor running_mean;
  at::Tensor running_var;
  bool training = true;
  double momentum = 0.1;
  double eps = 1e-5;
  /// Added after normalising, if defined.
  at::Tensor residual;
  /// Applied after that, and then the pooling.
  bool relu = false;
  std::optional<PoolingOptions> pooling;
  /// A promise that nothing else uses the input, so that its gradient may take its place, and
  /// a convolution may make the output again from it rather than keep that.
  bool owns_input = false;
  /// If set, training uses the statistics of all ranks. Each pass calls it once, to add up two sums
  /// for each channel and a count, as doubles. The gradients of weight and bias stay this rank's.
  std::function<void(const at::Tensor& sums, bool backward)> sum_over_ranks;
};

/// Fused for channels-last input: in fp32 on a CPU, and on a GPU if the channels of a pixel fill a
/// multiple of 16 bytes and the statistics are one rank's. Differentiable once.
COMPOSER_API at::Tensor batch_norm(const at::Tensor& input, const BatchNormArguments& arguments);

/// Whether the shapes, the layout and the mode are ones that a fused kernel takes.
bool can_fuse_batch_norm(const at::Tensor& input, const BatchNormArguments& arguments);

/// `batch_norm` in plain ATen operations.
COMPOSER_API at::Tensor batch_norm_reference(const at::Tensor& input,
                                             const BatchNormArguments& arguments);

}  // namespace composer::kernels
