#include <composer/algorithms/gyro_dropout.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/algorithms/detail/surgery.h>
#include <composer/core/detail/host_driven.h>
#include <composer/core/state.h>

namespace composer {
namespace {

/// Masks are picked anew about sigma / tau times in a run.
int64_t round_at(const GyroClock& clock, const GyroDropoutHparams& hparams) {
  const auto [p, sigma, tau] = hparams;
  const int64_t total = clock.total_steps;
  const int64_t steps_per_round = total >= sigma ? total / sigma * tau : total * tau / sigma;
  return clock.step / std::max<int64_t>(steps_per_round, 1);
}

class GyroDropoutLayer : public nn::Layer, public detail::HostDriven {
 public:
  GyroDropoutLayer(const GyroDropoutHparams& hparams, std::shared_ptr<const GyroClock> clock,
                   int64_t number)
      : hparams_(hparams), clock_(std::move(clock)), number_(number) {}

  at::Tensor forward(const at::Tensor& input) override {
    if (!is_training() || input.numel() == 0) return input;
    std::vector<int64_t> shape = input.sizes().vec();
    const int64_t samples = std::exchange(shape.at(0), hparams_.tau);
    const RandomKey layer = clock_->key.with(number_);
    const RandomKey round = layer.with("picks").with(round_at(*clock_, hparams_));
    if (!masks_.defined() || round.bits() != round_.bits() || masks_.sizes() != shape) {
      masks_ = pick_masks(shape, layer, round);
      round_ = round;
    }
    masks_ = masks_.to(input.device(), /*non_blocking=*/true);

    const at::Tensor rows = at::arange(samples, input.options().dtype(at::kLong));
    const at::Tensor kept = masks_.index_select(0, (rows * hparams_.tau).floor_divide(samples));
    return input * kept * (1 / (1 - hparams_.p));
  }

 private:
  /// Each of the sigma masks is a function of its number, so only those in use take memory.
  at::Tensor pick_masks(at::IntArrayRef shape, RandomKey layer, RandomKey round) const {
    at::Tensor masks = at::empty(shape, at::kBool);
    RandomStream picks(round);
    for (const at::Tensor& mask : masks.unbind()) {
      RandomStream draws(layer.with("masks").with(picks.below(hparams_.sigma)));
      std::ranges::generate(std::span(mask.mutable_data_ptr<bool>(), mask.numel()),
                            [&] { return draws.uniform() >= hparams_.p; });
    }
    return masks;
  }

  GyroDropoutHparams hparams_;
  std::shared_ptr<const GyroClock> clock_;
  int64_t number_;
  RandomKey round_;
  at::Tensor masks_;
};

}  // namespace

void GyroDropoutHparams::describe(Schema& s) {
  s.field("p", p, "Chance that a mask zeroes a value; replaces that of each Dropout")
      .at_least(0)
      .below(1);
  s.field("sigma", sigma, "Masks that each layer has").at_least(1);
  s.field("tau", tau, "Masks that are trained at a time").at_least(1).at_most(1 << 16);
}

int64_t apply_gyro_dropout(torch::nn::Module& network, const GyroDropoutHparams& hparams,
                           const std::shared_ptr<const GyroClock>& clock) {
  validated(hparams, GyroDropout::info.name);
  if (!clock) throw ConfigError("gyro_dropout needs a clock, but was given a null pointer");
  int64_t number = 0;
  const auto rule = [&](const nn::AnyLayer& layer) -> std::optional<nn::AnyLayer> {
    torch::nn::Module& module = *layer.module();
    // One that is there already must follow this clock.
    if (detail::exactly<torch::nn::DropoutImpl>(module) == nullptr &&
        !detail::is_a<GyroDropoutLayer>(module)) {
      return std::nullopt;
    }
    return std::make_shared<GyroDropoutLayer>(hparams, clock, number++);
  };
  return detail::replace_layers(GyroDropout::info.name, network, rule);
}

bool GyroDropout::match(Event event, const State& /*state*/) const {
  // Before anything can run the model on the next batch.
  return event == Event::init || event == Event::before_dataloader;
}

void GyroDropout::apply(Event event, State& state) {
  if (event == Event::init) {
    *clock_ = {.key = RandomKey(state.seed).with(name())};
    if (apply_gyro_dropout(state.model->network(), hparams(), clock_) == 0) {
      detail::note_no_effect(state, name(), "no slot holds a Dropout");
    }
    return;
  }
  // In samples or tokens, if that is how the run is measured.
  const Time total = state.timeline.resolve(state.timeline.max_duration);
  clock_->step = static_cast<int64_t>(state.timestamp.in(total.unit));
  clock_->total_steps = static_cast<int64_t>(total.value);
}

}  // namespace composer
