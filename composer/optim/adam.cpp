#include <composer/optim/adam.h>

#include <cmath>

#include <ATen/ATen.h>

#include <composer/optim/detail/common_fields.h>
#include <composer/optim/detail/operand_lists.h>

namespace composer {
namespace {

template <class H>
void describe_adam(Schema& s, H& hparams) {
  detail::describe_adam_fields(s, hparams);
  s.field("amsgrad", hparams.amsgrad, "Divide by the largest root mean square so far");
  s.mixin(hparams.grouping);
}

std::vector<std::string> adam_moments(bool amsgrad) {
  if (amsgrad) return {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  return {"exp_avg", "exp_avg_sq"};
}

template <class H>
kernels::AdamRule adam_rule(const H& hparams, kernels::WeightDecay decay, double lr, int64_t step) {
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

enum class Decay : uint8_t { in_gradient, by_lr };

template <class H>
void fused_adam(const H& hparams, std::span<Parameter* const> parameters, Decay decay,
                double weight_decay, const DeviceScalars& scalars) {
  const detail::OperandLists lists(parameters);
  const auto [beta1, beta2] = hparams.betas;
  const auto update = decay == Decay::by_lr ? at::_ops::_fused_adamw__tensor_lr::call
                                            : at::_ops::_fused_adam__tensor_lr::call;
  update(lists.values, lists.gradients, lists.moments[0], lists.moments[1], lists.moments[2],
         lists.steps, scalars.lr, beta1, beta2, weight_decay, hparams.eps, hparams.amsgrad,
         /*maximize=*/false, /*grad_scale=*/std::nullopt, detail::if_defined(scalars.skip));
}

}  // namespace

void AdamHparams::describe(Schema& s) { describe_adam(s, *this); }

std::vector<std::string> Adam::moment_names() const { return adam_moments(hparams().amsgrad); }

kernels::UpdateRule Adam::rule(const Rates& rates, int64_t step) const {
  return adam_rule(hparams(), detail::decay_in_gradient(rates), rates.lr, step);
}

bool Adam::updates_on_device(const Rates& /*rates*/) const { return fast_paths(); }

void Adam::update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                            const DeviceScalars& scalars) const {
  fused_adam(hparams(), parameters, Decay::in_gradient, rates.weight_decay, scalars);
}

void AdamWHparams::describe(Schema& s) { describe_adam(s, *this); }

std::vector<std::string> AdamW::moment_names() const { return adam_moments(hparams().amsgrad); }

kernels::UpdateRule AdamW::rule(const Rates& rates, int64_t step) const {
  return adam_rule(hparams(), detail::decay_by_lr(rates), rates.lr, step);
}

bool AdamW::updates_on_device(const Rates& /*rates*/) const { return fast_paths(); }

void AdamW::update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                             const DeviceScalars& scalars) const {
  fused_adam(hparams(), parameters, Decay::by_lr, rates.weight_decay, scalars);
}

void DecoupledAdamWHparams::describe(Schema& s) { describe_adam(s, *this); }

std::vector<std::string> DecoupledAdamW::moment_names() const {
  return adam_moments(hparams().amsgrad);
}

kernels::UpdateRule DecoupledAdamW::rule(const Rates& rates, int64_t step) const {
  return adam_rule(hparams(), detail::decay_by_schedule(rates), rates.lr, step);
}

bool DecoupledAdamW::updates_on_device(const Rates& rates) const {
  return fast_paths() && rates.initial_lr > 0;
}

void DecoupledAdamW::update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                                      const DeviceScalars& scalars) const {
  fused_adam(hparams(), parameters, Decay::by_lr, rates.weight_decay / rates.initial_lr, scalars);
}

}  // namespace composer
