#include <composer/optim/warmup_schedulers.h>

#include <algorithm>
#include <cmath>

#include <composer/base/error.h>
#include <composer/optim/detail/schedule_parts.h>

namespace composer {
namespace {

template <class H>
void describe_warmup(Schema& s, H& hparams) {
  detail::describe_time(s, "t_warmup", hparams.t_warmup, "The length of the warmup").at_least(0);
  s.field("scale_warmup", hparams.scale_warmup,
          "Stretch the warmup by scale_schedule_ratio too, as one in dur always is");
}

template <class H>
Time warmup_of(const H& hparams, const Timeline& timeline) {
  return hparams.scale_warmup ? timeline.resolve_scaled(*hparams.t_warmup)
                              : timeline.resolve(*hparams.t_warmup);
}

// During the warmup, the line from 0 to `peak`; then `later`.
template <class H>
double warm_up(const H& hparams, const Timestamp& now, const Timeline& timeline, double peak,
               double later) {
  const Time warmup = warmup_of(hparams, timeline);
  const double time = now.in(warmup.unit);
  return time < warmup.value ? peak * time / warmup.value : later;
}

// The part of the time from the warmup's end to `t_max` that has passed, from 0 to 1.
template <class H>
double decay_progress(const H& hparams, const Timestamp& now, const Timeline& timeline) {
  const Time start = warmup_of(hparams, timeline);
  const Time end = timeline.resolve_scaled(hparams.t_max);
  if (start.unit != end.unit && start.value != 0) {
    throw ConfigError(
        "the scheduler's t_warmup ({}) counts {} and its t_max ({}) counts {}, which do not "
        "convert exactly; give both in one unit, or both in dur",
        *hparams.t_warmup, suffix_of(start.unit), hparams.t_max, suffix_of(end.unit));
  }
  if (end.value <= start.value) return 0;
  return std::clamp((now.in(end.unit) - start.value) / (end.value - start.value), 0.0, 1.0);
}

}  // namespace

void MultiStepWithWarmupHparams::describe(Schema& s) {
  describe_warmup(s, *this);
  detail::describe_milestones(s, milestones, gamma);
}

double MultiStepWithWarmup::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& h = hparams();
  return warm_up(h, now, timeline, 1,
                 detail::milestone_factor(h.milestones, h.gamma, now, timeline));
}

void ConstantWithWarmupHparams::describe(Schema& s) {
  describe_warmup(s, *this);
  s.field("alpha", alpha, "The multiplier after the warmup").at_least(0);
  detail::describe_time(s, "t_max", t_max, "The length of the schedule")
      .no_effect("the multiplier stays at alpha however long training lasts");
}

double ConstantWithWarmup::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& h = hparams();
  return warm_up(h, now, timeline, h.alpha, h.alpha);
}

void LinearDecayWithWarmupHparams::describe(Schema& s) {
  describe_warmup(s, *this);
  s.field("alpha_i", alpha_i, "The multiplier at the end of the warmup").at_least(0);
  detail::describe_decay_end(s, t_max, alpha_f);
}

double LinearDecayWithWarmup::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& h = hparams();
  const double progress = decay_progress(h, now, timeline);
  return warm_up(h, now, timeline, h.alpha_i, std::lerp(h.alpha_i, h.alpha_f, progress));
}

void CosineDecayWithWarmupHparams::describe(Schema& s) {
  describe_warmup(s, *this);
  detail::describe_decay_end(s, t_max, alpha_f);
}

double CosineDecayWithWarmup::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& h = hparams();
  const double progress = decay_progress(h, now, timeline);
  return warm_up(h, now, timeline, 1, detail::cosine_curve(progress, h.alpha_f));
}

void PolynomialWithWarmupHparams::describe(Schema& s) {
  describe_warmup(s, *this);
  s.field("power", power, "The exponent; 1 gives a line").at_least(0);
  detail::describe_decay_end(s, t_max, alpha_f);
}

double PolynomialWithWarmup::multiplier(const Timestamp& now, const Timeline& timeline) const {
  const auto& h = hparams();
  const double progress = decay_progress(h, now, timeline);
  return warm_up(h, now, timeline, 1, detail::polynomial_curve(progress, h.power, h.alpha_f));
}

}  // namespace composer
