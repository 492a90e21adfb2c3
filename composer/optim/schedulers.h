// Learning-rate schedules. An optional or a list without a default is required. Times count from
// the start of training, and stretch with `scale_schedule_ratio`.
#pragma once

#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/scheduler.h>

namespace composer {

struct COMPOSER_API StepDecayHparams {
  std::optional<Time> step_size;
  double gamma = 0.1;

  void describe(Schema& s);
};

class COMPOSER_API StepDecay final : public Plugin<StepDecay, Scheduler, StepDecayHparams> {
 public:
  static constexpr PluginInfo info{"step", "Multiplies the rate by gamma after every step_size"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API MultiStepHparams {
  std::vector<Time> milestones;
  double gamma = 0.1;

  void describe(Schema& s);
};

class COMPOSER_API MultiStep final : public Plugin<MultiStep, Scheduler, MultiStepHparams> {
 public:
  static constexpr PluginInfo info{"multistep", "Multiplies the rate by gamma at each milestone"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API ExponentialDecayHparams {
  std::optional<double> gamma;
  Time decay_period = 1_ep;

  void describe(Schema& s);
};

class COMPOSER_API ExponentialDecay final
    : public Plugin<ExponentialDecay, Scheduler, ExponentialDecayHparams> {
 public:
  static constexpr PluginInfo info{"exponential",
                                   "Scales the rate by gamma ^ (t / decay_period), smoothly"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API ConstantHparams {
  double alpha = 1;
  Time t_max = 1_dur;

  void describe(Schema& s);
};

class COMPOSER_API Constant final : public Plugin<Constant, Scheduler, ConstantHparams> {
 public:
  static constexpr PluginInfo info{"constant",
                                   "Scales the rate by alpha until t_max, and by 1 from then on"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API LinearDecayHparams {
  double alpha_i = 1;
  double alpha_f = 0;
  Time t_max = 1_dur;

  void describe(Schema& s);
};

class COMPOSER_API LinearDecay final : public Plugin<LinearDecay, Scheduler, LinearDecayHparams> {
 public:
  static constexpr PluginInfo info{"linear_decay",
                                   "Scales the rate along a line from alpha_i to alpha_f at t_max"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API CosineDecayHparams {
  Time t_max = 1_dur;
  double alpha_f = 0;

  void describe(Schema& s);
};

class COMPOSER_API CosineDecay final : public Plugin<CosineDecay, Scheduler, CosineDecayHparams> {
 public:
  static constexpr PluginInfo info{
      "cosine_decay", "Scales the rate along half a cosine wave from 1 to alpha_f at t_max"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API CosineWarmRestartHparams {
  std::optional<Time> t_0;
  double t_mult = 1;
  double alpha_f = 0;

  void describe(Schema& s);
};

class COMPOSER_API CosineWarmRestart final
    : public Plugin<CosineWarmRestart, Scheduler, CosineWarmRestartHparams> {
 public:
  static constexpr PluginInfo info{
      "cosine_warmrestart",
      "Scales the rate along half a cosine wave from 1 to alpha_f, over and over"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API PolynomialHparams {
  std::optional<double> power;
  Time t_max = 1_dur;
  double alpha_f = 0;

  void describe(Schema& s);
};

class COMPOSER_API Polynomial final : public Plugin<Polynomial, Scheduler, PolynomialHparams> {
 public:
  static constexpr PluginInfo info{"polynomial",
                                   "Scales the rate from 1 to alpha_f as (1 - t / t_max) ^ power"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

}  // namespace composer
