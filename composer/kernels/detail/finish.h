// What follows a product: its bias, a BatchNorm in evaluation, a residual and ReLU. Done while the
// result is in the cache, they cost no pass over memory. Dimension 1 of the tensors is innermost.
#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/kernels/batch_norm.h>
#include <composer/kernels/detail/batch_norm_rows.h>

namespace composer::kernels::detail {

class Finish {
 public:
  /// Does nothing.
  Finish() = default;
  /// In both, `bias` may be undefined.
  Finish(int64_t channels, const at::Tensor& bias, bool relu);
  Finish(const at::Tensor& bias, const BatchNormArguments& evaluation);

  bool empty() const { return mean_.empty(); }

  /// In place and on this thread, to `rows.channels` channels from the first. `y` is all the
  /// result.
  void apply(float* y, Rows rows, int64_t first_channel = 0) const;
  /// On all threads. `to` may be `from`, and must be if there is nothing to do.
  void apply(const at::Tensor& from, const at::Tensor& to) const;

 private:
  void apply(const float* from, float* to, Rows rows, int64_t first_channel) const;

  std::vector<float> mean_;
  std::vector<float> scale_;
  std::vector<float> shift_;
  at::Tensor residual_;
  bool relu_ = false;
};

struct FinishGradients {
  at::Tensor product;
  /// Undefined unless it was asked for.
  at::Tensor bias;
};

/// Through a bias and, if its output is defined, ReLU.
FinishGradients finish_gradients(const at::Tensor& dy, const at::Tensor& relu_output, bool of_bias);

}  // namespace composer::kernels::detail
