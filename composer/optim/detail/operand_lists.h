#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include <composer/core/optimizer.h>

namespace composer::detail {

/// Parameters as the lists that ATen's fused optimizers take.
struct OperandLists {
  explicit OperandLists(std::span<Parameter* const> parameters) {
    for (const Parameter* parameter : parameters) {
      values.push_back(parameter->value);
      gradients.push_back(parameter->value.grad());
      steps.push_back(parameter->device_steps);
      for (size_t i = 0; i < parameter->moments.size(); ++i) {
        moments.at(i).push_back(parameter->moments[i]);
      }
    }
  }

  std::vector<at::Tensor> values;
  std::vector<at::Tensor> gradients;
  std::vector<at::Tensor> steps;
  /// Those that the optimizer does not keep are empty.
  std::array<std::vector<at::Tensor>, 3> moments;
};

inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

}  // namespace composer::detail
