#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/embedding/detail/warp_rows.h>

namespace composer::detail {

/// Each queues its kernel on the current stream of the operands' GPU.
struct TableKernels {
  /// The tensors that a kernel points into. Any but the first of each list may be undefined.
  struct Operands {
    std::vector<at::Tensor> reads;
    std::vector<at::Tensor> writes;
  };

  void (*pool)(const PoolKernel& kernel, const Operands& operands);
  void (*update)(const UpdateKernel& kernel, const Operands& operands);
};

}  // namespace composer::detail
