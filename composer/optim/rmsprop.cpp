#include <composer/optim/rmsprop.h>

#include <composer/optim/detail/common_fields.h>

namespace composer {

void RMSpropHparams::describe(Schema& s) {
  detail::describe_lr(s, lr);
  s.field("alpha", alpha, "The share of the running mean square that each step keeps")
      .at_least(0)
      .below(1);
  detail::describe_eps(s, eps);
  s.field("momentum", momentum, "The share of the last step that is added to the next").at_least(0);
  detail::describe_weight_decay(s, weight_decay);
  s.field("centered", centered, "Divide by the gradient's running standard deviation instead");
  s.mixin(grouping);
}

std::vector<std::string> RMSprop::moment_names() const {
  std::vector<std::string> names = {"square_avg"};
  if (hparams().centered) names.emplace_back("grad_avg");
  if (hparams().momentum != 0) names.emplace_back("momentum_buffer");
  return names;
}

kernels::UpdateRule RMSprop::rule(const Rates& rates, int64_t /*step*/) const {
  return kernels::RmsPropRule{.decay = detail::decay_in_gradient(rates),
                              .lr = rates.lr,
                              .alpha = hparams().alpha,
                              .eps = hparams().eps,
                              .momentum = hparams().momentum,
                              .centered = hparams().centered};
}

}  // namespace composer
