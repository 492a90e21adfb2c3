#include <composer/algorithms/stochastic_depth.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/surgery.h>
#include <composer/core/state.h>
#include <composer/nn/residual.h>

namespace composer {
namespace {

struct DropBranch {
  StochasticMethod method;
  double full_rate;
  int64_t number;
  std::shared_ptr<const StochasticDepthControl> control;

  nn::Gating operator()(const at::Tensor& input, bool training) const {
    const double rate = full_rate * control->ramp;
    if (rate == 0) return {};
    const auto options = input.options().dtype(at::promote_types(input.scalar_type(), at::kFloat));
    if (!training) return {.scale = at::full({}, 1 - rate, options)};
    if (method == StochasticMethod::block) return {.skip = skips(rate)};
    return {.scale = at::rand({input.size(0)}, options).ge(rate)};
  }

  /// Decided on the host, since the step may not wait for the device.
  bool skips(double rate) const {
    if (control->key) return RandomStream(control->key->with(number)).uniform() < rate;
    return !at::scalar_tensor(1 - rate, at::kFloat).bernoulli().item<bool>();
  }
};

bool is_target(const torch::nn::Module& module, TargetBlocks target) {
  const auto* const block = module.as<nn::ResidualBlock>();
  if (block == nullptr) return false;
  using enum nn::ResidualKind;
  return target == TargetBlocks::all ||
         block->block_kind() == (target == TargetBlocks::basic ? basic : bottleneck);
}

double warmed_up(Time warmup, const State& state) {
  if (warmup.unit == TimeUnit::duration) {
    return std::min(state.elapsed_fraction() / warmup.value, 1.0);
  }
  const Time length = state.timeline.resolve(warmup);
  return std::min(state.timestamp.in(length.unit) / length.value, 1.0);
}

}  // namespace

void StochasticDepthHparams::describe(Schema& s) {
  s.field("target_layer_name", target_layer_name,
          "ResNet's blocks of three convolutions, those of two, or every residual block")
      .required();
  s.field("stochastic_method", stochastic_method,
          "Skip a branch for the whole batch, which saves its work, or zero it for single samples");
  s.field("drop_rate", drop_rate, "Chance that a branch is dropped").at_least(0).at_most(1);
  s.field("drop_distribution", drop_distribution,
          "Give block i of n the rate drop_rate x i / n, or give all the same");
  s.field("drop_warmup", drop_warmup, "The time over which the rates rise from 0")
      .bare_unit(TimeUnit::duration)
      .at_least(0);
  s.check(drop_warmup.unit != TimeUnit::second, "drop_warmup",
          "cannot be in seconds, which no two runs share; use dur, ep or ba");
}

int64_t apply_stochastic_depth(torch::nn::Module& network, const StochasticDepthHparams& hparams,
                               const std::shared_ptr<const StochasticDepthControl>& control) {
  validated(hparams, StochasticDepth::info.name);
  if (!control && hparams.drop_warmup.value > 0) {
    throw ConfigError(
        "stochastic_depth.drop_warmup needs to know the time; pass a StochasticDepthControl, and "
        "raise its ramp in your loop");
  }
  detail::require_slots(StochasticDepth::info.name, network);
  const auto blocks = detail::find_modules(
      network, [&](const auto& module) { return is_target(module, hparams.target_layer_name); });
  const int64_t count = std::ssize(blocks);
  for (int64_t i = 0; i < count; ++i) {
    const bool linear = hparams.drop_distribution == DropDistribution::linear;
    const double share = linear ? static_cast<double>(i + 1) / static_cast<double>(count) : 1;
    blocks[i]->as<nn::ResidualBlock>()->set_gate(
        DropBranch{hparams.stochastic_method, share * hparams.drop_rate, i,
                   control ? control : std::make_shared<const StochasticDepthControl>()});
  }
  return count;
}

bool StochasticDepth::match(Event event, const State& /*state*/) const {
  return event == Event::init || event == Event::before_dataloader || event == Event::batch_start;
}

void StochasticDepth::apply(Event event, State& state) {
  if (event == Event::init) {
    gate_blocks(state);
  } else if (event == Event::before_dataloader) {
    // Before anything can run the model on the next batch.
    control_->key = state.random_key(name());
  } else if (warms_up()) {
    control_->ramp = warmed_up(hparams().drop_warmup, state);
    state.log("stochastic_depth/drop_rate", control_->ramp * hparams().drop_rate);
  }
}

void StochasticDepth::gate_blocks(State& state) {
  torch::nn::Module& network = state.model->network();
  *control_ = {};
  const int64_t count = apply_stochastic_depth(network, hparams(), control_);
  detail::log_layer_count(state, "stochastic_depth/num_stochastic_layers", count);
  if (detail::find_modules(network, detail::is_a<nn::ResidualBlock>).empty()) {
    detail::note_no_effect(state, name(), "the model has no residual block");
  } else if (count == 0) {
    detail::note_no_effect(
        state, name(),
        fmt::format("no residual block is a {}; set target_layer_name to ResidualBlock",
                    name_of(hparams().target_layer_name)));
  } else if (hparams().drop_rate == 0) {
    detail::note_no_effect(state, name(), "drop_rate is 0");
  }
}

// Evaluation scales by the rates of the last batch, also straight after a load.
NamedTensors StochasticDepth::save_state() const {
  if (!warms_up()) return {};
  return {{"ramp", at::scalar_tensor(control_->ramp, at::kDouble)}};
}

void StochasticDepth::restore_state(const NamedTensors& saved) {
  if (warms_up()) control_->ramp = saved_tensor(saved, "ramp").item<double>();
}

}  // namespace composer
