#include <composer/algorithms/layer_freezing.h>

#include <algorithm>
#include <utility>

#include <composer/algorithms/detail/run_rules.h>

namespace composer {

FrozenLayers freeze_layers(torch::nn::Module& network, double share) {
  std::vector<std::vector<at::Tensor>> layers;
  std::vector<at::Tensor> pending;
  network.apply([&](torch::nn::Module& module) {
    const auto own = module.parameters(/*recurse=*/false);
    pending.insert(pending.end(), own.begin(), own.end());
    if (module.children().empty() && !own.empty()) layers.push_back(std::exchange(pending, {}));
  });
  if (layers.empty()) return {};

  share = std::clamp(share, 0.0, 1.0);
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
  return event == Event::fit_start || event == Event::epoch_end || event == Event::fit_end ||
         (event == Event::batch_start && !has_spared_work_ && frozen_.layers > 0);
}

void LayerFreezing::apply(Event event, State& state) {
  if (event == Event::batch_start) {
    has_spared_work_ = true;
    return;
  }
  if (event == Event::fit_start) detail::note_tables_left_out(state, name());
  for (const at::Tensor& parameter : std::exchange(frozen_.parameters, {})) {
    parameter.requires_grad_(true);
  }
  if (event == Event::fit_end) {
    if (!has_spared_work_)
      detail::note_no_effect(
          state, name(),
          "no epoch began with a layer frozen; lower freeze_start, or train for more epochs");
    return;
  }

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
