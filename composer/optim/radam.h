#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/optim/detail/rule_optimizer.h>

namespace composer {

struct COMPOSER_API RAdamHparams {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  Grouping grouping;

  void describe(Schema& s);
};

/// Liu et al. (2020) as the package torch_optimizer has it, which differs from torch.optim.RAdam in
/// its weight decay.
class COMPOSER_API RAdam final : public detail::RuleOptimizer<RAdam, RAdamHparams> {
 public:
  static constexpr PluginInfo info{
      "radam",
      "Rectified Adam: momentum alone for the first steps, then Adam with a built-in warmup. "
      "Weight decay is AdamW's: w *= 1 - weight_decay * lr"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "RAdam"; }
  std::vector<std::string> moment_names() const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

}  // namespace composer
