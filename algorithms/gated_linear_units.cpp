#include <composer/algorithms/gated_linear_units.h>

#include <memory>
#include <vector>

#include <torch/nn.h>

#include <composer/algorithms/detail/surgery.h>
#include <composer/nn/bert.h>
#include <composer/nn/layers.h>

namespace composer {
namespace {

/// Named and started as in Composer.
class GatedFeedForward : public nn::Layer, public nn::Splittable {
 public:
  GatedFeedForward(const nn::BertOptions& sizes, const GatedLinearUnitsHparams& hparams)
      : gate_(add_slot("gated_layer",
                       linear({sizes.width, sizes.hidden_width, hparams.gated_layer_bias}))),
        widen_(add_slot("non_gated_layer",
                        linear({sizes.width, sizes.hidden_width, hparams.non_gated_layer_bias}))),
        narrow_(add_slot("wo", linear({sizes.hidden_width, sizes.width}))),
        dropout_(add_slot("dropout", torch::nn::Dropout(sizes.dropout))),
        activate_(add_slot(
            "act", std::make_shared<nn::Activation>(hparams.act_fn.value_or(sizes.activation)))),
        norm_(add_slot("layernorm", sizes.layer_norm())) {}

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor gate = activate_(gate_(input));
    return norm_(narrow_(dropout_(gate * widen_(input))) + input);
  }

  std::vector<nn::Split> splits() override {
    return {{.inlets = {{&gate_}, {&widen_}}, .outlet = &narrow_}};
  }

 private:
  static nn::AnyLayer linear(const nn::LinearOptions& options) {
    return std::make_shared<nn::Linear>(options);
  }

  nn::Slot& gate_;
  nn::Slot& widen_;
  nn::Slot& narrow_;
  const nn::Slot& dropout_;
  const nn::Slot& activate_;
  const nn::Slot& norm_;
};

}  // namespace

void GatedLinearUnitsHparams::describe(Schema& s) {
  s.field("act_fn", act_fn, "The gate's activation; by default the model's");
  s.field("gated_layer_bias", gated_layer_bias, "Gives the gate a bias");
  s.field("non_gated_layer_bias", non_gated_layer_bias, "Gives the layer that is gated a bias");
}

int64_t apply_gated_linear_units(torch::nn::Module& network,
                                 const GatedLinearUnitsHparams& hparams) {
  validated(hparams, GatedLinearUnits::info.name);
  int64_t changed = 0;
  for (torch::nn::Module* module : detail::find_modules(network, detail::is_a<nn::BertLayer>)) {
    auto& layer = *module->as<nn::BertLayer>();
    if (!layer.has_own_feed_forward()) continue;
    const auto gated = std::make_shared<GatedFeedForward>(layer.options, hparams);
    detail::make_like(*gated, layer.parameters().back());
    nn::set_fast_paths(*gated, layer.fast_paths());
    layer.replace_feed_forward(gated);
    ++changed;
  }
  return changed;
}

void GatedLinearUnits::apply(Event /*event*/, State& state) {
  torch::nn::Module& network = state.model->network();
  apply_gated_linear_units(network, hparams());
  if (detail::find_modules(network, detail::is_a<GatedFeedForward>).empty()) {
    detail::note_no_effect(state, name(), "the model has no layers of BERT");
  }
}

}  // namespace composer
