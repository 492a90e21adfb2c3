#pragma once

#include <span>
#include <vector>

#include <composer/core/state.h>

namespace composer::detail {

/// Joins the microbatches' mean losses into the means over the whole batch on all ranks.
class BatchLoss {
 public:
  BatchLoss(const State& state, std::span<const Batch> microbatches);

  /// Records one microbatch's terms, and returns its part of the loss to minimise.
  at::Tensor add(size_t microbatch, const NamedTensors& terms);
  /// Sets `state.loss`, and logs it with each of its terms.
  void report(State& state) const;
  /// The microbatch's part of one term.
  at::Tensor weighted(size_t microbatch, const std::string& name, const at::Tensor& mean) const;

 private:
  /// By microbatch and term, adding up to 1. Empty if the batch is not split.
  std::vector<NamedTensors> shares_;
  NamedTensors sums_;
};

}  // namespace composer::detail
