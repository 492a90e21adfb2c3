#include <composer/optim/radam.h>

#include <cmath>

#include <composer/optim/detail/common_fields.h>

namespace composer {

void RAdamHparams::describe(Schema& s) {
  detail::describe_adam_fields(s, *this);
  s.mixin(grouping);
}

std::vector<std::string> RAdam::moment_names() const { return {"exp_avg", "exp_avg_sq"}; }

kernels::UpdateRule RAdam::rule(const Rates& rates, int64_t step) const {
  const auto [beta1, beta2] = hparams().betas;
  kernels::AdamRule adam{.decay = detail::decay_by_lr(rates),
                         .step_size = rates.lr / (1 - std::pow(beta1, step)),
                         .beta1 = beta1,
                         .beta2 = beta2,
                         .eps = hparams().eps};

  // How many gradients the mean square is worth, in the end and now: the paper's rho.
  const double forgotten = std::pow(beta2, step);
  const double limit = (2 / (1 - beta2)) - 1;
  const double length = limit - (2 * static_cast<double>(step) * forgotten / (1 - forgotten));
  if (length < 5) {
    // Too few to trust, so the divisor is 1.
    adam.root_scale = 0;
    adam.eps = 1;
    return adam;
  }
  const auto confidence = [](double rho) { return (rho - 4) * (rho - 2) / rho; };
  adam.step_size *= std::sqrt((1 - forgotten) * confidence(length) / confidence(limit));
  return adam;
}

}  // namespace composer
