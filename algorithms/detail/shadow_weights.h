#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/core/model.h>

namespace composer::detail {

/// A second set of a model's floating-point tensors. A tied tensor has one shadow.
class ShadowWeights {
 public:
  enum class Scope : uint8_t { parameters, parameters_and_buffers };

  /// Pairs the shadows with the model's tensors by name. One that is missing, or has another shape,
  /// starts as a copy.
  void attach(const Model& model, Scope scope);
  bool attached() const { return !weights_.empty(); }
  bool empty() const { return by_name_.empty(); }

  /// These three need `attach`. The two lists are in the same order.
  const std::vector<at::Tensor>& weights() const { return weights_; }
  const std::vector<at::Tensor>& shadows() const { return shadows_; }
  /// Trades the memory of each pair, and copies nothing.
  void swap() const;

  /// Each shadow as `<name>/<role>`.
  NamedTensors save(std::string_view role) const;
  /// Takes the tensors of that role, and is no longer attached.
  void restore(const NamedTensors& saved, std::string_view role);

 private:
  NamedTensors by_name_;
  std::vector<at::Tensor> weights_;
  std::vector<at::Tensor> shadows_;
};

}  // namespace composer::detail
