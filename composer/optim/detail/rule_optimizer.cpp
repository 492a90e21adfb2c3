#include <composer/optim/detail/rule_optimizer.h>

#include <c10/util/SmallVector.h>

#include <composer/kernels/optimizer_update.h>

namespace composer::detail {

void apply_rule(std::span<Parameter* const> parameters, bool fused,
                const std::function<kernels::UpdateRule(int64_t)>& rule_at) {
  const auto update = fused ? kernels::fused_update : kernels::reference_update;
  // Neighbours share a call unless one of them has missed a step.
  for (auto next = parameters.begin(); next != parameters.end();) {
    const int64_t step = (*next)->steps;
    c10::SmallVector<kernels::UpdateOperands, 32> operands;
    for (; next != parameters.end() && (*next)->steps == step; ++next) {
      const Parameter& parameter = **next;
      operands.push_back({&parameter.value, &parameter.value.grad(), parameter.moments});
    }
    update(rule_at(step), operands);
  }
}

}  // namespace composer::detail
