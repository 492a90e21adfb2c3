#include <composer/optim/sgd.h>

#include <composer/optim/detail/common_fields.h>

namespace composer {
namespace {

std::vector<std::string> moments_of(const SGDHparams& hparams) {
  if (hparams.momentum == 0) return {};
  return {"momentum_buffer"};
}

kernels::SgdRule rule_of(const SGDHparams& hparams, kernels::WeightDecay decay, double lr,
                         int64_t step) {
  return {.decay = decay,
          .lr = lr,
          .momentum = hparams.momentum,
          // The velocity starts as the first gradient, undampened.
          .gradient_share = step == 1 ? 1 : 1 - hparams.dampening,
          .nesterov = hparams.nesterov};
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

std::vector<std::string> SGD::moment_names() const { return moments_of(hparams()); }

kernels::UpdateRule SGD::rule(const Rates& rates, int64_t step) const {
  return rule_of(hparams(), detail::decay_in_gradient(rates), rates.lr, step);
}

std::vector<std::string> DecoupledSGDW::moment_names() const { return moments_of(hparams()); }

kernels::UpdateRule DecoupledSGDW::rule(const Rates& rates, int64_t step) const {
  return rule_of(hparams(), detail::decay_by_schedule(rates), rates.lr, step);
}

}  // namespace composer
