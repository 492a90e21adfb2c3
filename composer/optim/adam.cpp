#include <composer/optim/adam.h>

#include <cmath>

#include <composer/optim/detail/common_fields.h>

namespace composer {
namespace {

template <class H>
void describe_adam(Schema& s, H& hparams) {
  detail::describe_adam_fields(s, hparams);
  s.field("amsgrad", hparams.amsgrad, "Divide by the largest root mean square so far");
  s.mixin(hparams.grouping);
}

std::vector<std::string> moments_of(bool amsgrad) {
  if (amsgrad) return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  return {"exp_avg", "exp_avg_sq"};
}

template <class H>
kernels::AdamRule rule_of(const H& hparams, kernels::WeightDecay decay, double lr, int64_t step) {
  const auto [beta1, beta2] = hparams.betas;
  // An average that starts at zero is too small by the factor 1 - beta^step.
  return {.decay = decay,
          .step_size = lr / (1 - std::pow(beta1, step)),
          .beta1 = beta1,
          .beta2 = beta2,
          .root_scale = 1 / std::sqrt(1 - std::pow(beta2, step)),
          .eps = hparams.eps,
          .amsgrad = hparams.amsgrad};
}

}  // namespace

void AdamHparams::describe(Schema& s) { describe_adam(s, *this); }

std::vector<std::string> Adam::moment_names() const { return moments_of(hparams().amsgrad); }

kernels::UpdateRule Adam::rule(const Rates& rates, int64_t step) const {
  return rule_of(hparams(), detail::decay_in_gradient(rates), rates.lr, step);
}

void AdamWHparams::describe(Schema& s) { describe_adam(s, *this); }

std::vector<std::string> AdamW::moment_names() const { return moments_of(hparams().amsgrad); }

kernels::UpdateRule AdamW::rule(const Rates& rates, int64_t step) const {
  return rule_of(hparams(), detail::decay_by_lr(rates), rates.lr, step);
}

void DecoupledAdamWHparams::describe(Schema& s) { describe_adam(s, *this); }

std::vector<std::string> DecoupledAdamW::moment_names() const {
  return moments_of(hparams().amsgrad);
}

kernels::UpdateRule DecoupledAdamW::rule(const Rates& rates, int64_t step) const {
  return rule_of(hparams(), detail::decay_by_schedule(rates), rates.lr, step);
}

}  // namespace composer
