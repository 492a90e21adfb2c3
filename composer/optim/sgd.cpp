#include <composer/optim/sgd.h>

#include <ATen/ATen.h>

#include <composer/optim/detail/common_fields.h>
#include <composer/optim/detail/operand_lists.h>

namespace composer {
namespace {

std::vector<std::string> sgd_moments(const SGDHparams& hparams) {
  if (hparams.momentum == 0) return {};
  return {"momentum_buffer"};
}

kernels::SgdRule sgd_rule(const SGDHparams& hparams, kernels::WeightDecay decay, double lr,
                          int64_t step) {
  return {.decay = decay,
          .lr = lr,
          .momentum = hparams.momentum,
          // The velocity starts as the first gradient, undampened.
          .gradient_share = step == 1 ? 1 : 1 - hparams.dampening,
          .nesterov = hparams.nesterov};
}

// Dampening spares the first update, and only the device knows which one that is.
bool can_fuse(const SGDHparams& hparams) { return hparams.momentum == 0 || hparams.dampening == 0; }

void fused_sgd(const SGDHparams& hparams, const detail::OperandLists& lists, double l2,
               const DeviceScalars& scalars) {
  at::_fused_sgd_(lists.values, lists.gradients, lists.moments[0], l2, hparams.momentum, scalars.lr,
                  /*dampening=*/0, hparams.nesterov, /*maximize=*/false, /*is_first_step=*/false,
                  /*grad_scale=*/std::nullopt, detail::if_defined(scalars.skip));
}

}  // namespace

void SGDHparams::describe(Schema& s) {
  detail::describe_lr(s, lr).required();
  s.field("momentum", momentum, "The share of the velocity that each step keeps; 0 keeps none")
      .at_least(0);
  s.field("dampening", dampening,
          "With momentum, the velocity gains only 1 - dampening of each gradient after the first")
      .at_least(0)
      .at_most(1);
  detail::describe_weight_decay(s, weight_decay);
  s.field("nesterov", nesterov, "Step by gradient + momentum * velocity, not by the velocity");
  s.check(!nesterov || (momentum > 0 && dampening == 0), "nesterov",
          "needs a momentum above 0 and a dampening of 0");
  s.mixin(grouping);
}

std::vector<std::string> SGD::moment_names() const { return sgd_moments(hparams()); }

kernels::UpdateRule SGD::rule(const Rates& rates, int64_t step) const {
  return sgd_rule(hparams(), detail::decay_in_gradient(rates), rates.lr, step);
}

bool SGD::updates_on_device(const Rates& /*rates*/) const {
  return fast_paths() && can_fuse(hparams());
}

void SGD::update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                           const DeviceScalars& scalars) const {
  fused_sgd(hparams(), detail::OperandLists(parameters), rates.weight_decay, scalars);
}

std::vector<std::string> DecoupledSGDW::moment_names() const { return sgd_moments(hparams()); }

kernels::UpdateRule DecoupledSGDW::rule(const Rates& rates, int64_t step) const {
  return sgd_rule(hparams(), detail::decay_by_schedule(rates), rates.lr, step);
}

bool DecoupledSGDW::updates_on_device(const Rates& rates) const {
  return fast_paths() && can_fuse(hparams()) && rates.initial_lr > 0;
}

void DecoupledSGDW::update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                                     const DeviceScalars& scalars) const {
  const detail::OperandLists lists(parameters);
  if (rates.weight_decay != 0) {
    const at::Tensor lr = scalars.skip.defined() ? scalars.lr * (1 - scalars.skip) : scalars.lr;
    at::_foreach_mul_(lists.values, at::rsub(lr, 1, rates.weight_decay / rates.initial_lr));
  }
  fused_sgd(hparams(), lists, /*l2=*/0, scalars);
}

}  // namespace composer
