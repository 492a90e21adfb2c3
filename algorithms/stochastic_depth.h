#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>
#include <composer/base/enum_names.h>
#include <composer/base/random.h>
#include <composer/base/time.h>

namespace composer {

/// ResNet's blocks of three convolutions, those of two, or every residual block.
enum class TargetBlocks : uint8_t { bottleneck, basic, all };
/// Whether a branch is skipped for the whole batch, or zeroed for single samples.
enum class StochasticMethod : uint8_t { block, sample };
/// Whether the rate grows with depth, up to `drop_rate`, or is that in every block.
enum class DropDistribution : uint8_t { linear, uniform };

constexpr auto enum_names(TargetBlocks /*tag*/) {
  return std::to_array<EnumName<TargetBlocks>>({{"ResNetBottleneck", TargetBlocks::bottleneck},
                                                {"ResNetBasicBlock", TargetBlocks::basic},
                                                {"ResidualBlock", TargetBlocks::all}});
}

constexpr auto enum_names(StochasticMethod /*tag*/) {
  return std::to_array<EnumName<StochasticMethod>>(
      {{"block", StochasticMethod::block}, {"sample", StochasticMethod::sample}});
}

constexpr auto enum_names(DropDistribution /*tag*/) {
  return std::to_array<EnumName<DropDistribution>>(
      {{"linear", DropDistribution::linear}, {"uniform", DropDistribution::uniform}});
}

struct COMPOSER_API StochasticDepthHparams {
  TargetBlocks target_layer_name = TargetBlocks::bottleneck;
  StochasticMethod stochastic_method = StochasticMethod::block;
  double drop_rate = 0.2;
  DropDistribution drop_distribution = DropDistribution::linear;
  Time drop_warmup = 0_dur;

  void describe(Schema& s);
};

/// What the loop tells the blocks before each batch.
struct StochasticDepthControl {
  /// The share of `drop_rate` that holds now.
  double ramp = 1;
  /// Decides which blocks are skipped. Without it, they draw from the CPU's default generator.
  std::optional<RandomKey> key;
};

/// Gates each nn::ResidualBlock of the chosen kind, so that training drops its branch at random and
/// evaluation scales it by the chance of being kept (Huang et al., 2016). Returns how many blocks
/// it changed. In a loop of your own, a warm-up is the `ramp` of `control`.
COMPOSER_API int64_t
apply_stochastic_depth(torch::nn::Module& network, const StochasticDepthHparams& hparams,
                       const std::shared_ptr<const StochasticDepthControl>& control = nullptr);

class COMPOSER_API StochasticDepth
    : public detail::SurgeryAlgorithm<StochasticDepth, StochasticDepthHparams,
                                      detail::SurgeryPriority::stochastic_depth> {
 public:
  static constexpr PluginInfo info{"stochastic_depth",
                                   "Drops the branches of residual blocks at random"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  void gate_blocks(State& state);
  bool warms_up() const { return hparams().drop_warmup.value > 0; }

  std::shared_ptr<StochasticDepthControl> control_ = std::make_shared<StochasticDepthControl>();
};

}  // namespace composer
