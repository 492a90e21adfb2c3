#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/optim/detail/rule_optimizer.h>

namespace composer {

struct COMPOSER_API RMSpropHparams {
  double lr = 0.01;
  double alpha = 0.99;
  double eps = 1e-8;
  double momentum = 0;
  double weight_decay = 0;
  bool centered = false;
  Grouping grouping;

  void describe(Schema& s);
};

class COMPOSER_API RMSprop final : public detail::RuleOptimizer<RMSprop, RMSpropHparams> {
 public:
  static constexpr PluginInfo info{"rmsprop",
                                   "Divides the gradient by its running root mean square. Weight "
                                   "decay adds weight_decay * w to the gradient"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "RMSprop"; }
  std::vector<std::string> moment_names() const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

}  // namespace composer
