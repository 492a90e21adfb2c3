#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/nn/layer.h>

namespace composer::nn {

/// Named as in Hugging Face's configurations.
enum class ActivationKind : uint8_t { gelu, gelu_new, relu, silu, tanh };

constexpr auto enum_names(ActivationKind /*unused*/) {
  using enum ActivationKind;
  return std::to_array<EnumName<ActivationKind>>({{"gelu", gelu},
                                                  {"gelu_new", gelu_new},
                                                  {"gelu_pytorch_tanh", gelu_new},
                                                  {"relu", relu},
                                                  {"silu", silu},
                                                  {"swish", silu},
                                                  {"tanh", tanh}});
}

/// Applies its function to each element.
class COMPOSER_API Activation : public Layer {
 public:
  explicit Activation(ActivationKind activation_kind) : function(activation_kind) {}
  at::Tensor forward(const at::Tensor& input) override;

  const ActivationKind function;
};

}  // namespace composer::nn
