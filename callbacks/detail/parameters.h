#pragma once

#include <cstdint>
#include <vector>

#include <ATen/ATen.h>

#include <composer/core/state.h>

namespace composer::detail {

/// Calls `visit(learner, parameter)` for each parameter that has a gradient.
template <class Visit>
void for_each_trained(const State& state, const Visit& visit) {
  for (const Learner& learner : state.learners) {
    for (const ParameterGroup& group : learner.groups()) {
      for (const Parameter& parameter : group.parameters) {
        if (parameter.value.grad().defined()) visit(learner, parameter);
      }
    }
  }
}

/// The values that a tensor stores, outside autograd. A sparse one gives each element once.
inline at::Tensor stored_values(const at::Tensor& tensor) {
  return tensor.is_sparse() ? tensor.detach().coalesce().values() : tensor.detach();
}

/// Collects tensors, some of which may be shards, to take their whole norms in one collective.
class Norms {
 public:
  /// `tensor` is cut as `parameter` is. Returns its place among the norms.
  int64_t add(const at::Tensor& parameter, const at::Tensor& tensor) {
    parameters_.push_back(parameter);
    tensors_.push_back(stored_values(tensor));
    return std::ssize(tensors_) - 1;
  }
  /// A vector of at least single precision.
  at::Tensor compute(const State& state) const { return state.shards.norms(parameters_, tensors_); }

 private:
  std::vector<at::Tensor> parameters_;
  std::vector<at::Tensor> tensors_;
};

}  // namespace composer::detail
