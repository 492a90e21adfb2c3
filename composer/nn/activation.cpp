#include <composer/nn/activation.h>

#include <ATen/ATen.h>

#include <composer/kernels/gelu.h>

namespace composer::nn {

at::Tensor Activation::forward(const at::Tensor& input) {
  switch (function) {
    case ActivationKind::gelu:
      return at::gelu(input);
    case ActivationKind::gelu_new:
      return fast_paths() ? kernels::gelu_tanh(input) : at::gelu(input, "tanh");
    case ActivationKind::relu:
      return input.relu();
    case ActivationKind::silu:
      return at::silu(input);
    case ActivationKind::tanh:
      break;
  }
  return input.tanh();
}

}  // namespace composer::nn
