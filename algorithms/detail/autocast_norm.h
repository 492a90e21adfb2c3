#pragma once

#include <string>
#include <string_view>

#include <ATen/autocast_mode.h>

#include <composer/algorithms/detail/run_rules.h>
#include <composer/nn/layer.h>

namespace composer::detail {

/// A normalization whose input, weight and bias take the autocast type while autocast is on.
class AutocastNorm : public nn::Layer {
 public:
  /// Shares the parameters of `norm`, if it has any.
  template <class Norm>
  explicit AutocastNorm(const Norm& norm)
      : weight_(adopt("weight", norm.weight)), bias_(adopt("bias", norm.bias)) {}

  at::Tensor forward(const at::Tensor& input) final {
    const at::DeviceType device = input.device().type();
    if (!at::autocast::is_autocast_enabled(device)) return normalize(input, weight_, bias_);
    const auto lower = [type = at::autocast::get_autocast_dtype(device)](const at::Tensor& tensor) {
      return tensor.defined() ? tensor.to(type) : tensor;
    };
    // Autocast would raise all three to fp32 again.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    return normalize(lower(input), lower(weight_), lower(bias_));
  }

 private:
  virtual at::Tensor normalize(const at::Tensor& input, const at::Tensor& weight,
                               const at::Tensor& bias) const = 0;

  at::Tensor adopt(const std::string& name, const at::Tensor& parameter) {
    return parameter.defined() ? register_parameter(name, parameter, parameter.requires_grad())
                               : parameter;
  }

  at::Tensor weight_;
  at::Tensor bias_;
};

/// Whether the run has mixed precision. If not, says that `algorithm` has no effect.
inline bool uses_autocast(const State& state, std::string_view algorithm) {
  if (state.precision != Precision::fp32) return true;
  note_no_effect(state, algorithm, "precision is fp32; set it to amp_bf16 or amp_fp16");
  return false;
}

}  // namespace composer::detail
