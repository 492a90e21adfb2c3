#include <composer/algorithms/low_precision_groupnorm.h>

#include <memory>
#include <string>

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>
#include <composer/kernels/group_norm.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

class AutocastGroupNorm : public nn::Layer {
 public:
  /// Shares the parameters of `norm`, if it has any.
  template <class Norm>
  AutocastGroupNorm(const Norm& norm, int64_t groups, double eps)
      : weight_(adopt("weight", norm.weight)),
        bias_(adopt("bias", norm.bias)),
        groups_(groups),
        eps_(eps) {}

  at::Tensor forward(const at::Tensor& input) override {
    const at::DeviceType device = input.device().type();
    if (!at::autocast::is_autocast_enabled(device)) {
      return kernels::group_norm(input, groups_, weight_, bias_, eps_);
    }
    const auto lower = [type = at::autocast::get_autocast_dtype(device)](const at::Tensor& tensor) {
      return tensor.defined() ? tensor.to(type) : tensor;
    };
    // Autocast would raise all three to fp32 again.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    return kernels::group_norm(lower(input), groups_, lower(weight_), lower(bias_), eps_);
  }

 private:
  at::Tensor adopt(const std::string& name, const at::Tensor& parameter) {
    return parameter.defined() ? register_parameter(name, parameter, parameter.requires_grad())
                               : parameter;
  }

  at::Tensor weight_;
  at::Tensor bias_;
  int64_t groups_;
  double eps_;
};

std::optional<nn::AnyLayer> lower_precision(const nn::AnyLayer& layer) {
  if (const auto* ours = detail::exactly<nn::GroupNorm>(*layer.module())) {
    return std::make_shared<AutocastGroupNorm>(*ours, ours->options.num_groups, ours->options.eps);
  }
  if (const auto* theirs = detail::exactly<torch::nn::GroupNormImpl>(*layer.module())) {
    return std::make_shared<AutocastGroupNorm>(*theirs, theirs->options.num_groups(),
                                               theirs->options.eps());
  }
  return std::nullopt;
}

}  // namespace

void LowPrecisionGroupNormHparams::describe(Schema& s) {
  s.field("apply_at", apply_at, "The event at which the layers are replaced");
}

int64_t apply_low_precision_groupnorm(torch::nn::Module& network) {
  return detail::replace_layers(LowPrecisionGroupNorm::info.name, network, lower_precision);
}

bool LowPrecisionGroupNorm::match(Event event, const State& /*state*/) const {
  return name_of(event) == name_of(hparams().apply_at);
}

void LowPrecisionGroupNorm::apply(Event /*event*/, State& state) {
  if (state.precision == Precision::fp32) {
    detail::note_no_effect(state, name(), "precision is fp32; set it to amp_bf16 or amp_fp16");
    return;
  }
  torch::nn::Module& network = state.model->network();
  apply_low_precision_groupnorm(network);
  if (detail::find_modules(network, detail::is_a<AutocastGroupNorm>).empty()) {
    detail::note_no_effect(state, name(), "no slot holds a GroupNorm");
  }
}

}  // namespace composer
