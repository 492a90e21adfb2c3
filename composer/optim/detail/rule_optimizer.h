#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include <composer/base/export.h>
#include <composer/core/optimizer.h>
#include <composer/kernels/optimizer_rules.h>

namespace composer::detail {

/// Applies to each parameter the rule for its number of steps.
COMPOSER_API void apply_rule(std::span<Parameter* const> parameters, bool fused,
                             const std::function<kernels::UpdateRule(int64_t)>& rule_at);

/// An optimizer whose step is one of the kernels' rules. `H` has `lr`, `weight_decay` and
/// `grouping`.
template <class Self, class H>
class RuleOptimizer : public Plugin<Self, Optimizer, H> {
 public:
  explicit RuleOptimizer(H settings = {}, const Optimizer::Context& context = {})
      : Plugin<Self, Optimizer, H>(std::move(settings)), fused_(context.fast_paths) {}

  Rates rates() const final {
    // Where `lr` has no default, it is an optional that validation has found present.
    const double lr = *std::optional<double>(this->hparams().lr);
    return {.lr = lr, .initial_lr = lr, .weight_decay = this->hparams().weight_decay};
  }
  const Grouping& grouping() const final { return this->hparams().grouping; }

  void update(std::span<Parameter* const> parameters, const Rates& group) const final {
    apply_rule(parameters, fused_, [&](int64_t step) { return rule(group, step); });
  }

 protected:
  bool fast_paths() const { return fused_; }

 private:
  /// The arithmetic of a parameter's update number `step`, counted from 1.
  virtual kernels::UpdateRule rule(const Rates& rates, int64_t step) const = 0;

  bool fused_;
};

// The three meanings of weight decay.

inline kernels::WeightDecay decay_in_gradient(const Rates& rates) {
  return {.l2 = rates.weight_decay};
}

inline kernels::WeightDecay decay_by_lr(const Rates& rates) {
  return {.shrink = 1 - (rates.weight_decay * rates.lr)};
}

inline kernels::WeightDecay decay_by_schedule(const Rates& rates) {
  const double multiplier = rates.initial_lr == 0 ? 1 : rates.lr / rates.initial_lr;
  return {.shrink = 1 - (rates.weight_decay * multiplier)};
}

}  // namespace composer::detail
