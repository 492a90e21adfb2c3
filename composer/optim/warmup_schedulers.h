// The schedules of schedulers.h that have a form with a linear warmup. If t_max is no later than
// t_warmup, the multiplier stays at its peak.
#pragma once

#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/scheduler.h>

namespace composer {

struct COMPOSER_API MultiStepWithWarmupHparams {
  std::optional<Time> t_warmup;
  std::vector<Time> milestones;
  double gamma = 0.1;
  bool scale_warmup = false;

  void describe(Schema& s);
};

class COMPOSER_API MultiStepWithWarmup final
    : public Plugin<MultiStepWithWarmup, Scheduler, MultiStepWithWarmupHparams> {
 public:
  static constexpr PluginInfo info{
      "multistep_with_warmup",
      "A linear warmup from 0, then multistep. Milestones count from the start of training"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API ConstantWithWarmupHparams {
  std::optional<Time> t_warmup;
  double alpha = 1;
  Time t_max = 1_dur;
  bool scale_warmup = false;

  void describe(Schema& s);
};

class COMPOSER_API ConstantWithWarmup final
    : public Plugin<ConstantWithWarmup, Scheduler, ConstantWithWarmupHparams> {
 public:
  static constexpr PluginInfo info{"constant_with_warmup",
                                   "A linear warmup from 0 to alpha, which then stays"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API LinearDecayWithWarmupHparams {
  std::optional<Time> t_warmup;
  double alpha_i = 1;
  double alpha_f = 0;
  Time t_max = 1_dur;
  bool scale_warmup = false;

  void describe(Schema& s);
};

class COMPOSER_API LinearDecayWithWarmup final
    : public Plugin<LinearDecayWithWarmup, Scheduler, LinearDecayWithWarmupHparams> {
 public:
  static constexpr PluginInfo info{
      "linear_decay_with_warmup",
      "A linear warmup from 0 to alpha_i, then a line to alpha_f at t_max"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API CosineDecayWithWarmupHparams {
  std::optional<Time> t_warmup;
  Time t_max = 1_dur;
  double alpha_f = 0;
  bool scale_warmup = false;

  void describe(Schema& s);
};

class COMPOSER_API CosineDecayWithWarmup final
    : public Plugin<CosineDecayWithWarmup, Scheduler, CosineDecayWithWarmupHparams> {
 public:
  static constexpr PluginInfo info{
      "cosine_decay_with_warmup",
      "A linear warmup from 0 to 1, then half a cosine wave to alpha_f at t_max"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

struct COMPOSER_API PolynomialWithWarmupHparams {
  std::optional<Time> t_warmup;
  double power = 2;
  Time t_max = 1_dur;
  double alpha_f = 0;
  bool scale_warmup = false;

  void describe(Schema& s);
};

class COMPOSER_API PolynomialWithWarmup final
    : public Plugin<PolynomialWithWarmup, Scheduler, PolynomialWithWarmupHparams> {
 public:
  static constexpr PluginInfo info{"polynomial_with_warmup",
                                   "A linear warmup from 0 to 1, then down to alpha_f as (share of "
                                   "the time left until t_max) ^ power"};
  using Plugin::Plugin;
  double multiplier(const Timestamp& now, const Timeline& timeline) const override;
};

}  // namespace composer
