#pragma once

#include <optional>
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

/// In at least single precision.
inline at::Tensor l2_norm(const at::Tensor& tensor) {
  return at::linalg_vector_norm(stored_values(tensor), 2, std::nullopt, /*keepdim=*/false,
                                at::promote_types(tensor.scalar_type(), at::kFloat));
}

/// The norm of several tensors together, from the norm of each.
inline LogValue joint_norm(const std::vector<at::Tensor>& norms) {
  return norms.empty() ? LogValue(0.0) : LogValue(l2_norm(at::stack(norms)));
}

}  // namespace composer::detail
