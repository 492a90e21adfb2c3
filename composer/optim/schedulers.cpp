#include <composer/optim/schedulers.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include <composer/base/error.h>
#include <composer/optim/detail/schedule_parts.h>

namespace composer {
namespace {

// The part of the time until `t_max` that has passed, at most 1.
double progress_to(Time t_max, const Timestamp& now, const Timeline& timeline) {
  const Time end = timeline.resolve_scaled(t_max);
  const double time = now.in(end.unit);
  return time < end.value ? time / end.value : 1;
}

Time resolve_period(Time period, std::string_view key, const Timeline& timeline) {
  const Time resolved = timeline.resolve_scaled(period);
  if (resolved.value <= 0) {
    throw ConfigError("the scheduler's {} of {} comes to {} in this run; make it longer", key,
                      period, resolved);
  }
  return resolved;
}

double periods_passed(Time period, std::string_view key, const Timestamp& now,
                      const Timeline& timeline) {
  const Time resolved = resolve_period(period, key, timeline);
  return now.in(resolved.unit) / resolved.value;
}

// The part of its cycle that has passed at `time`, which is in the unit of `length`.
double progress_in_cycle(double time, Time length, const CosineWarmRestartHparams& hparams) {
  while (time >= length.value) {
    const Time next = length.scaled(hparams.t_mult);
    if (next == length) return std::fmod(time, length.value) / length.value;
    if (next.value == 0) {
      throw ConfigError(
          "with t_0 {} and t_mult {}, the cycles of cosine_warmrestart shrink to nothing before "
          "training ends; raise either",
          *hparams.t_0, hparams.t_mult);
    }
    time -= length.value;
    length = next;
  }
  return time / length.value;
}

}  // namespace

void StepDecayHparams::describe(Schema& s) {
  detail::describe_time(s, "step_size", step_size, "The time between changes").above(0);
  s.field("gamma", gamma, "The factor at each change").at_least(0);
}

double StepDecay::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const double periods = periods_passed(*hparams().step_size, "step_size", now, timeline);
  return std::pow(hparams().gamma, std::floor(periods));
}

void MultiStepHparams::describe(Schema& s) { detail::describe_milestones(s, milestones, gamma); }

double MultiStep::multiplier(const Timestamp& now, const Timeline& timeline) const {
  return detail::milestone_factor(hparams().milestones, hparams().gamma, now, timeline);
}

void ExponentialDecayHparams::describe(Schema& s) {
  s.field("gamma", gamma, "The factor over one period").required().at_least(0);
  detail::describe_time(s, "decay_period", decay_period, "The length of a period").above(0);
}

double ExponentialDecay::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const double periods = periods_passed(hparams().decay_period, "decay_period", now, timeline);
  return std::pow(*hparams().gamma, periods);
}

void ConstantHparams::describe(Schema& s) {
  s.field("alpha", alpha, "The multiplier before t_max").at_least(0);
  detail::describe_time(s, "t_max", t_max, "When the multiplier becomes 1").at_least(0);
}

double Constant::multiplier(const Timestamp& now, const Timeline& timeline) const {
  return progress_to(hparams().t_max, now, timeline) < 1 ? hparams().alpha : 1;
}

void LinearDecayHparams::describe(Schema& s) {
  s.field("alpha_i", alpha_i, "The multiplier at the start").at_least(0);
  detail::describe_decay_end(s, t_max, alpha_f);
}

double LinearDecay::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& [alpha_i, alpha_f, t_max] = hparams();
  return std::lerp(alpha_i, alpha_f, progress_to(t_max, now, timeline));
}

void CosineDecayHparams::describe(Schema& s) { detail::describe_decay_end(s, t_max, alpha_f); }

double CosineDecay::multiplier(const Timestamp& now, const Timeline& timeline) const {
  return detail::cosine_curve(progress_to(hparams().t_max, now, timeline), hparams().alpha_f);
}

void CosineWarmRestartHparams::describe(Schema& s) {
  detail::describe_time(s, "t_0", t_0, "The length of the first cycle").above(0);
  s.field("t_mult", t_mult, "Each cycle is this many times as long as the last, rounded down")
      .above(0);
  s.field("alpha_f", alpha_f, "The multiplier that each cycle falls towards").at_least(0);
}

double CosineWarmRestart::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const Time first = resolve_period(*hparams().t_0, "t_0", timeline);
  double time = now.in(first.unit);
  if (const Time total = timeline.resolve(timeline.max_duration);
      hparams().t_mult < 1 && total.unit == first.unit) {
    // Shrinking cycles that do not last to the end fail now, not hours into the run. Past its end
    // they may have run out, so time stops there.
    progress_in_cycle(total.value - 1, first, hparams());
    time = std::min(time, total.value - 1);
  }
  return detail::cosine_curve(progress_in_cycle(time, first, hparams()), hparams().alpha_f);
}

void PolynomialHparams::describe(Schema& s) {
  s.field("power", power, "The exponent; 1 gives a line").required().at_least(0);
  detail::describe_decay_end(s, t_max, alpha_f);
}

double Polynomial::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& [power, t_max, alpha_f] = hparams();
  return detail::polynomial_curve(progress_to(t_max, now, timeline), *power, alpha_f);
}

}  // namespace composer
