#include <composer/algorithms/swa.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/run_rules.h>
#include <composer/algorithms/ema.h>

namespace composer {

void update_mean(at::TensorList means, at::TensorList weights, int64_t count) {
  if (means.empty()) return;
  const at::NoGradGuard no_grad;
  at::_foreach_lerp_(means, weights, 1 / static_cast<double>(count + 1));
}

void SWAHparams::describe(Schema& s) {
  s.field("swa_start", swa_start, "When averaging begins").at_least(0);
  s.field(
      "swa_end", swa_end,
      "When the mean replaces the weights. The batches after it refresh BatchNorm's statistics");
  s.field("update_interval", update_interval, "Between updates of the mean, in ba or ep").above(0);
  s.field("schedule_swa_lr", schedule_swa_lr, "Move the learning rate to swa_lr while averaging");
  s.field("anneal_strategy", anneal_strategy, "The shape of that move");
  s.field("anneal_steps", anneal_steps, "How many updates of the mean that move takes").at_least(1);
  s.field("swa_lr", swa_lr, "Unset: the rate when averaging began").at_least(0);

  s.check(swa_end.unit == swa_start.unit && swa_end.value > swa_start.value, "swa_end",
          "must come after swa_start, and have its unit");
  s.check(swa_end.unit != TimeUnit::duration || swa_end.value <= 1, "swa_end",
          "must be at most 1dur");
  s.check(detail::counts_batches_or_epochs(update_interval), "update_interval",
          "must be in ba or ep");
  const SWAHparams usual;
  s.check(schedule_swa_lr || (!swa_lr && anneal_strategy == usual.anneal_strategy &&
                              anneal_steps == usual.anneal_steps),
          "schedule_swa_lr", "must be true for swa_lr, anneal_strategy and anneal_steps to apply");
}

bool SWA::match(Event event, const State& state) const {
  if (event == Event::fit_start || event == Event::fit_end) return true;
  if (progress_.finished) return false;
  if (event == Event::batch_start) return hparams().schedule_swa_lr && progress_.samples > 0;
  return (event == Event::batch_end || event == Event::epoch_end) &&
         detail::has_reached(state, hparams().swa_start);
}

void SWA::apply(Event event, State& state) {
  const Time interval = hparams().update_interval;
  if (event == Event::fit_start) {
    detail::note_tables_left_out(state, name());
    // A checkpoint that was loaded without its time brings another run's progress.
    if (state.timestamp.batch == 0) restore_state({});
  } else if (event == Event::fit_end) {
    if (!progress_.finished) detail::note_no_effect(state, name(), "the run ended before swa_end");
  } else if (event == Event::batch_start) {
    anneal(state);
  } else if (detail::has_reached(state, hparams().swa_end) || state.elapsed_fraction() >= 1) {
    finish(state);
  } else if (event == detail::end_of(interval)) {
    if (progress_.periods++ % static_cast<int64_t>(interval.value) == 0) take_sample(state);
  }
}

void SWA::take_sample(const State& state) {
  if (!means_.attached()) means_.attach(*state.model, detail::ShadowWeights::Scope::parameters);
  update_mean(means_.shadows(), means_.weights(), progress_.samples);
  if (progress_.samples++ > 0) return;
  for (const Learner& learner : state.learners) {
    for (const auto& group : learner.groups()) progress_.first_rates.push_back(group.rates.lr);
  }
}

void SWA::finish(const State& state) {
  take_sample(state);
  means_.swap();
  means_ = {};
  progress_.finished = true;
  if (progress_.samples == 1) {
    state.notice("swa took only one sample, and so changed nothing; shorten its update_interval");
  } else if (state.elapsed_fraction() >= 1 && !state.model->network().buffers().empty()) {
    state.notice("swa ended with the run, so no batch refreshed BatchNorm; set an earlier swa_end");
  }
}

void SWA::anneal(State& state) const {
  double done = std::min(1.0, static_cast<double>(progress_.samples) / hparams().anneal_steps);
  if (hparams().anneal_strategy == AnnealStrategy::cos) {
    done = (1 - std::cos(std::numbers::pi * done)) / 2;
  }
  auto first = progress_.first_rates.begin();
  for (Learner& learner : state.learners) {
    const double base = learner.optimizer().rates().lr;
    for (size_t i = 0; i < learner.groups().size() && first != progress_.first_rates.end(); ++i) {
      // A group with a rate of its own keeps its ratio to the others.
      const double ratio = base > 0 ? learner.groups()[i].rates.initial_lr / base : 1;
      const double from = *first++;
      learner.set_lr(i, hparams().swa_lr ? std::lerp(from, *hparams().swa_lr * ratio, done) : from);
    }
  }
}

std::optional<std::string> SWA::conflict_with(const Algorithm& other) const {
  if (other.name() == EMA::info.name && hparams().swa_end == 1_dur) {
    return "its mean would come too late for that average; set an earlier swa_end";
  }
  return detail::conflict_of_twins(*this, other);
}

NamedTensors SWA::save_state() const {
  NamedTensors saved = means_.save("mean");
  saved["periods"] = at::scalar_tensor(progress_.periods, at::kLong);
  saved["samples"] = at::scalar_tensor(progress_.samples, at::kLong);
  saved["finished"] = at::scalar_tensor(progress_.finished, at::kBool);
  saved["first_rates"] = at::tensor(progress_.first_rates, at::kDouble);
  return saved;
}

void SWA::restore_state(const NamedTensors& saved) {
  means_.restore(saved, "mean");
  progress_ = {};
  if (saved.empty()) return;
  progress_.periods = saved_tensor(saved, "periods").item<int64_t>();
  progress_.samples = saved_tensor(saved, "samples").item<int64_t>();
  progress_.finished = saved_tensor(saved, "finished").item<bool>();
  for (const at::Tensor& rate : saved_tensor(saved, "first_rates").flatten().unbind()) {
    progress_.first_rates.push_back(rate.item<double>());
  }
}

}  // namespace composer
