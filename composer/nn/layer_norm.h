#pragma once

#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <composer/base/export.h>
#include <composer/nn/layer.h>

namespace composer::nn {

/// Normalises the last dimensions, which have that `shape`. It is for where a Layer is needed: a
/// slot can also hold torch::nn::LayerNorm.
class COMPOSER_API LayerNorm : public Layer {
 public:
  LayerNorm(at::IntArrayRef shape, double epsilon)
      : weight(register_parameter("weight", at::ones(shape, at::kFloat))),
        bias(register_parameter("bias", at::zeros(shape, at::kFloat))),
        eps(epsilon) {}

  at::Tensor forward(const at::Tensor& input) override {
    return at::layer_norm(input, weight.sizes(), weight, bias, eps);
  }

  at::Tensor weight;
  at::Tensor bias;
  double eps;
};

}  // namespace composer::nn
