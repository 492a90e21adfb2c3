#include <composer/algorithms/layer_freezing.h>

#include <utility>

#include <composer/algorithms/detail/run_rules.h>

namespace composer {

FrozenLayers freeze_layers(torch::nn::Module& network, double share) {
  std::vector<std::vector<at::Tensor>> layers;
  network.apply([&](torch::nn::Module& module) {
    if (module.children().empty() && !module.parameters().empty()) {
      layers.push_back(module.parameters());
    }
  });
  if (layers.empty()) return {};

  FrozenLayers frozen{static_cast<int64_t>(share * static_cast<double>(layers.size() - 1))};
  layers.resize(frozen.layers);
  for (const auto& parameters : layers) {
    for (const at::Tensor& parameter : parameters) {
      if (parameter.requires_grad()) frozen.parameters.push_back(parameter.requires_grad_(false));
    }
  }
  return frozen;
}

bool LayerFreezing::match(Event event, const State& /*state*/) const {
  return event == Event::fit_start || event == Event::epoch_end || event == Event::fit_end;
}

void LayerFreezing::apply(Event event, State& state) {
  for (const at::Tensor& parameter : std::exchange(frozen_.parameters, {})) {
    parameter.requires_grad_(true);
  }
  if (event == Event::fit_end) return;

  const auto [start, level] = hparams();
  const double elapsed = state.timeline.elapsed_fraction(state.timestamp.at_epoch_start());
  const double share = elapsed > start ? level * ((elapsed - start) / (1 - start)) : 0;
  frozen_ = freeze_layers(state.model->network(), share);
  if (event != Event::epoch_end) return;
  state.log("layer_freezing/layers_frozen", frozen_.layers);
  state.log("layer_freezing/percentage_frozen", share);
}

std::optional<std::string> LayerFreezing::conflict_with(const Algorithm& other) const {
  return detail::conflict_of_twins(*this, other);
}

}  // namespace composer
