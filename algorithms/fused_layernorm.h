#pragma once

#include <composer/core/algorithm.h>

namespace composer {

/// In Composer this swaps each LayerNorm for APEX's kernel. Every LayerNorm here is one fused
/// kernel already, so this only says so.
class COMPOSER_API FusedLayerNorm : public Plugin<FusedLayerNorm, Algorithm, NoHparams> {
 public:
  static constexpr PluginInfo info{"fused_layernorm",
                                   "Only gives a notice, since LayerNorm is always fused"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
};

}  // namespace composer
