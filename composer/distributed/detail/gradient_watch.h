#pragma once

#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

namespace composer::detail {

/// Follows which of some parameters are trained, and when their gradients arrive.
class GradientWatch {
 public:
  /// Called in a backward pass, as soon as that parameter's gradient is complete.
  using Arrival = std::function<void(size_t index)>;

  GradientWatch(std::vector<at::Tensor> parameters, Arrival on_arrival);
  ~GradientWatch();
  GradientWatch(const GradientWatch&) = delete;
  GradientWatch& operator=(const GradientWatch&) = delete;

  const std::vector<at::Tensor>& parameters() const { return parameters_; }

  /// Drops the gradients, and watches until `stop`. Returns whether `trained` has changed.
  bool start();
  void stop() { watching_ = false; }
  /// Those that are not frozen, last first: the order in which a backward pass tends to reach them.
  const std::vector<size_t>& trained() const { return trained_; }

  /// By parameter, 1 if a gradient has arrived since `start`.
  const std::vector<int64_t>& used() const { return used_; }

 private:
  std::vector<at::Tensor> parameters_;
  Arrival on_arrival_;
  std::vector<size_t> trained_;
  std::vector<int64_t> used_;
  bool watching_ = false;
};

}  // namespace composer::detail
