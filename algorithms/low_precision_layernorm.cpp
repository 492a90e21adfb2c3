#include <composer/algorithms/low_precision_layernorm.h>

#include <memory>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/autocast_norm.h>
#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>
#include <composer/nn/layer_norm.h>

namespace composer {
namespace {

class AutocastLayerNorm : public detail::AutocastNorm {
 public:
  template <class Norm>
  AutocastLayerNorm(const Norm& norm, at::IntArrayRef shape, double eps)
      : AutocastNorm(norm), shape_(shape.vec()), eps_(eps) {}

 private:
  at::Tensor normalize(const at::Tensor& input, const at::Tensor& weight,
                       const at::Tensor& bias) const override {
    return at::layer_norm(input, shape_, weight, bias, eps_);
  }

  std::vector<int64_t> shape_;
  double eps_;
};

std::optional<nn::AnyLayer> lowered_layer_norm(const nn::AnyLayer& layer) {
  if (const auto* ours = detail::exactly<nn::LayerNorm>(*layer.module())) {
    return std::make_shared<AutocastLayerNorm>(*ours, ours->weight.sizes(), ours->eps);
  }
  if (const auto* theirs = detail::exactly<torch::nn::LayerNormImpl>(*layer.module())) {
    return std::make_shared<AutocastLayerNorm>(*theirs, theirs->options.normalized_shape(),
                                               theirs->options.eps());
  }
  return std::nullopt;
}

}  // namespace

void LowPrecisionLayerNormHparams::describe(Schema& s) {
  s.field("apply_at", apply_at, "The event at which the layers are replaced");
}

int64_t apply_low_precision_layernorm(torch::nn::Module& network) {
  return detail::replace_layers(LowPrecisionLayerNorm::info.name, network, lowered_layer_norm);
}

bool LowPrecisionLayerNorm::match(Event event, const State& /*state*/) const {
  return name_of(event) == name_of(hparams().apply_at);
}

void LowPrecisionLayerNorm::apply(Event /*event*/, State& state) {
  if (!detail::uses_autocast(state, name())) return;
  torch::nn::Module& network = state.model->network();
  apply_low_precision_layernorm(network);
  if (detail::find_modules(network, detail::is_a<AutocastLayerNorm>).empty()) {
    detail::note_no_effect(state, name(), "no slot holds a LayerNorm");
  }
}

}  // namespace composer
