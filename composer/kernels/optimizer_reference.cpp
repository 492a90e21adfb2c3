#include <vector>

#include <ATen/ATen.h>

#include <composer/kernels/optimizer_update.h>

namespace composer::kernels {
namespace {

using Tensors = std::vector<at::Tensor>;

// The operands as the lists that ATen's foreach operations take.
struct Lists {
  Tensors values;
  Tensors gradients;
  std::vector<Tensors> moments;
};

Lists lists_of(std::span<const UpdateOperands> operands) {
  Lists lists{.moments = std::vector<Tensors>(operands.front().moments.size())};
  for (const auto& [value, gradient, moments] : operands) {
    lists.values.push_back(*value);
    lists.gradients.push_back(*gradient);
    for (size_t i = 0; i < moments.size(); ++i) lists.moments[i].push_back(moments[i]);
  }
  return lists;
}

// Returns the gradients to go on with, and leaves the given ones unchanged.
Tensors decay_weights(const WeightDecay& decay, const Lists& lists) {
  Tensors gradients =
      decay.l2 == 0 ? lists.gradients : at::_foreach_add(lists.gradients, lists.values, decay.l2);
  if (decay.shrink != 1) at::_foreach_mul_(lists.values, decay.shrink);
  return gradients;
}

void accumulate(const Tensors& sums, double keep, const Tensors& terms, double share) {
  at::_foreach_mul_(sums, keep);
  at::_foreach_add_(sums, terms, share);
}

void average_squares(const Tensors& averages, double keep, const Tensors& gradients) {
  at::_foreach_mul_(averages, keep);
  at::_foreach_addcmul_(averages, gradients, gradients, 1 - keep);
}

void update(const SgdRule& rule, const Lists& lists) {
  Tensors steps = decay_weights(rule.decay, lists);
  if (rule.momentum != 0) {
    const Tensors& velocities = lists.moments[0];
    accumulate(velocities, rule.momentum, steps, rule.gradient_share);
    steps = rule.nesterov ? at::_foreach_add(steps, velocities, rule.momentum) : velocities;
  }
  at::_foreach_add_(lists.values, steps, -rule.lr);
}

void update(const AdamRule& rule, const Lists& lists) {
  const Tensors gradients = decay_weights(rule.decay, lists);
  const Tensors& means = lists.moments[0];
  const Tensors& squares = lists.moments[1];
  accumulate(means, rule.beta1, gradients, 1 - rule.beta1);
  average_squares(squares, rule.beta2, gradients);
  if (rule.amsgrad) at::_foreach_maximum_(lists.moments[2], squares);
  const Tensors divisors = at::_foreach_sqrt(rule.amsgrad ? lists.moments[2] : squares);
  at::_foreach_mul_(divisors, rule.root_scale);
  at::_foreach_add_(divisors, rule.eps);
  at::_foreach_addcdiv_(lists.values, means, divisors, -rule.step_size);
}

void update(const RmsPropRule& rule, const Lists& lists) {
  const Tensors gradients = decay_weights(rule.decay, lists);
  Tensors variances = lists.moments[0];
  average_squares(variances, rule.alpha, gradients);
  if (rule.centered) {
    const Tensors& means = lists.moments[1];
    accumulate(means, rule.alpha, gradients, 1 - rule.alpha);
    variances = at::_foreach_addcmul(variances, means, means, -1);
    // Under a steady gradient, rounding can take the difference below zero.
    at::_foreach_clamp_min_(variances, 0);
  }
  const Tensors divisors = at::_foreach_sqrt(variances);
  at::_foreach_add_(divisors, rule.eps);
  Tensors steps = at::_foreach_div(gradients, divisors);
  if (rule.momentum != 0) {
    accumulate(lists.moments.back(), rule.momentum, steps, 1);
    steps = lists.moments.back();
  }
  at::_foreach_add_(lists.values, steps, -rule.lr);
}

}  // namespace

void reference_update(const UpdateRule& rule, std::span<const UpdateOperands> operands) {
  if (operands.empty()) return;
  std::visit([&](const auto& r) { update(r, lists_of(operands)); }, rule);
}

}  // namespace composer::kernels
