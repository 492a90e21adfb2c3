#include <composer/algorithms/fused_layernorm.h>

#include <composer/algorithms/detail/run_rules.h>

namespace composer {

bool FusedLayerNorm::match(Event event, const State& /*state*/) const {
  return event == Event::init;
}

void FusedLayerNorm::apply(Event /*event*/, State& state) {
  detail::note_no_effect(state, name(),
                         "every LayerNorm is one fused kernel already; remove it, or use "
                         "low_precision_layernorm to compute them in 16 bits");
}

}  // namespace composer
