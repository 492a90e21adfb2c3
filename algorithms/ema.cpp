#include <composer/algorithms/ema.h>

#include <cmath>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/run_rules.h>

namespace composer {
namespace {

constexpr auto everything = detail::ShadowWeights::Scope::parameters_and_buffers;

Time half_life_of(const EMAHparams& hparams) { return hparams.half_life.value_or(1000_ba); }

Time interval_of(const EMAHparams& hparams) {
  return hparams.update_interval.value_or(Time{1, half_life_of(hparams).unit});
}

double smoothing_of(const EMAHparams& hparams) {
  return hparams.smoothing.value_or(
      std::exp2(-interval_of(hparams).value / half_life_of(hparams).value));
}

bool needs_average(Event event) {
  using enum Event;
  return event == eval_start || event == predict_start || event == batch_checkpoint ||
         event == epoch_checkpoint || event == iteration_checkpoint || event == fit_end;
}

bool needs_live_weights(Event event) {
  using enum Event;
  return event == fit_start || event == iteration_start || event == epoch_start ||
         event == before_dataloader || event == epoch_end || event == iteration_end;
}

}  // namespace

void update_moving_average(at::TensorList averages, at::TensorList weights, double smoothing) {
  if (averages.empty()) return;
  const at::NoGradGuard no_grad;
  // Not lerp, which would turn the infinities of a mask into NaN.
  at::_foreach_mul_(averages, smoothing);
  at::_foreach_add_(averages, weights, 1 - smoothing);
}

void EMAHparams::describe(Schema& s) {
  s.field("half_life", half_life,
          "The age, in ba or ep, at which weights count half. Unset: 1000ba, or as smoothing says")
      .above(0);
  s.field("smoothing", smoothing, "The share of the average that each update keeps")
      .at_least(0)
      .below(1);
  s.field("ema_start", ema_start, "When averaging begins").at_least(0);
  s.field("update_interval", update_interval, "In ba or ep. Unset: one of half_life's unit")
      .above(0);
  s.field("train_with_ema_weights", train_with_ema_weights,
          "Go on training from the average after each update");

  s.check(!half_life || !smoothing, "smoothing", "says the same as half_life; keep one of them");
  s.check(detail::counts_batches_or_epochs(half_life_of(*this)), "half_life",
          "must be in ba or ep");
  s.check(!update_interval || detail::counts_batches_or_epochs(*update_interval), "update_interval",
          "must be in ba or ep");
  s.check(smoothing || interval_of(*this).unit == half_life_of(*this).unit, "update_interval",
          "must have the unit of half_life, which is 1000ba unless it is set");
}

bool EMA::match(Event event, const State& /*state*/) const {
  return event == Event::batch_end || needs_average(event) || needs_live_weights(event);
}

void EMA::apply(Event event, State& state) {
  if (!others_.empty()) put_in_model(needs_average(event), *state.model);
  if (event == detail::end_of(interval_of(hparams()))) update(state);
  if (event == Event::fit_start) detail::note_tables_left_out(state, name());
  // A checkpoint that was loaded without its time brings another run's average.
  if (event == Event::fit_start && state.timestamp.batch == 0) others_ = {};
  if (event != Event::fit_end) return;
  const Time interval = interval_of(hparams());
  const double updates = std::floor(state.timestamp.in(interval.unit) / interval.value);
  if (others_.empty()) {
    detail::note_no_effect(state, name(), "the run ended before ema_start");
  } else if (const double share = std::pow(smoothing_of(hparams()), updates); share > 0.1) {
    state.notice(
        fmt::format("ema: over {:.0f}% of the average is still its first copy of the weights; "
                    "shorten half_life",
                    std::floor(100 * share)));
  }
}

void EMA::update(const State& state) {
  if (others_.empty()) {
    if (detail::has_reached(state, hparams().ema_start)) others_.attach(*state.model, everything);
    return;
  }
  const Time interval = interval_of(hparams());
  if (std::fmod(state.timestamp.in(interval.unit), interval.value) != 0) return;
  update_moving_average(others_.shadows(), others_.weights(), smoothing_of(hparams()));
  if (hparams().train_with_ema_weights) {
    const at::NoGradGuard no_grad;
    at::_foreach_copy_(others_.weights(), others_.shadows());
  }
}

void EMA::put_in_model(bool average, const Model& model) {
  if (!others_.attached()) others_.attach(model, everything);
  if (std::exchange(model_holds_average_, average) != average) others_.swap();
}

std::optional<std::string> EMA::conflict_with(const Algorithm& other) const {
  return detail::conflict_of_twins(*this, other);
}

NamedTensors EMA::save_state() const {
  return others_.save(model_holds_average_ ? "live" : "average");
}

void EMA::restore_state(const NamedTensors& saved) {
  others_.restore(saved, "live");
  model_holds_average_ = !others_.empty();
  if (!model_holds_average_) others_.restore(saved, "average");
}

}  // namespace composer
