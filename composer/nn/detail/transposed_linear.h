#pragma once

#include <cstdint>

#include <composer/base/export.h>
#include <composer/nn/layer.h>

namespace composer::nn::detail {

/// A linear layer whose weight is [inputs, outputs], as in GPT-2. The weight starts normal with
/// this deviation, and the bias at zero.
class COMPOSER_API TransposedLinear : public Layer {
 public:
  TransposedLinear(int64_t inputs, int64_t outputs, double deviation);
  at::Tensor forward(const at::Tensor& input) override;

  at::Tensor weight;
  at::Tensor bias;
};

}  // namespace composer::nn::detail
