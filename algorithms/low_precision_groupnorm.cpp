#include <composer/algorithms/low_precision_groupnorm.h>

#include <memory>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/autocast_norm.h>
#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>
#include <composer/kernels/group_norm.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

class AutocastGroupNorm : public detail::AutocastNorm {
 public:
  template <class Norm>
  AutocastGroupNorm(const Norm& norm, int64_t groups, double eps)
      : AutocastNorm(norm), groups_(groups), eps_(eps) {}

 private:
  at::Tensor normalize(const at::Tensor& input, const at::Tensor& weight,
                       const at::Tensor& bias) const override {
    return kernels::group_norm(input, groups_, weight, bias, eps_);
  }

  int64_t groups_;
  double eps_;
};

std::optional<nn::AnyLayer> lowered_group_norm(const nn::AnyLayer& layer) {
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
  return detail::replace_layers(LowPrecisionGroupNorm::info.name, network, lowered_group_norm);
}

bool LowPrecisionGroupNorm::match(Event event, const State& /*state*/) const {
  return name_of(event) == name_of(hparams().apply_at);
}

void LowPrecisionGroupNorm::apply(Event /*event*/, State& state) {
  if (!detail::uses_autocast(state, name())) return;
  torch::nn::Module& network = state.model->network();
  apply_low_precision_groupnorm(network);
  if (detail::find_modules(network, detail::is_a<AutocastGroupNorm>).empty()) {
    detail::note_no_effect(state, name(), "no slot holds a GroupNorm");
  }
}

}  // namespace composer
