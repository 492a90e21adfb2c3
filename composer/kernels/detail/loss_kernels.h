#pragma once

#include <ATen/core/Tensor.h>

#include <composer/kernels/detail/packed_tensors.h>
#include <composer/kernels/detail/row_cross_entropy.h>

namespace composer::detail {

/// The tensors of `LogitRows`. All are contiguous.
struct LogitTensors {
  at::Tensor logits;
  int64_t classes = 0;
  at::Tensor labels;
  at::Tensor weights;
  double smoothing = 0;
  bool differentiate = false;
  at::Tensor cross_entropies;
  at::Tensor likeliest;

  LogitRows pointers() const {
    return {.logits = logits.mutable_data_ptr(),
            .type = float_type(logits),
            .rows = static_cast<int>(logits.size(0)),
            .columns = static_cast<int>(logits.size(1)),
            .classes = static_cast<int>(classes),
            .labels = labels.const_data_ptr<int64_t>(),
            .weights = weights.const_data_ptr<float>(),
            .smoothing = static_cast<float>(smoothing),
            .differentiate = differentiate,
            .cross_entropies = cross_entropies.mutable_data_ptr<float>(),
            .likeliest = likeliest.mutable_data_ptr<int64_t>()};
  }
};

struct LossKernels {
  /// Queues `score_row` for each row, of which there is at least one, on the current stream.
  void (*score_rows)(const LogitTensors& tensors) = nullptr;
};

}  // namespace composer::detail
