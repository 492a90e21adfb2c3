#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/optim/detail/rule_optimizer.h>

namespace composer {

struct COMPOSER_API SGDHparams {
  /// Required.
  std::optional<double> lr;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  Grouping grouping;

  void describe(Schema& s);
};

class COMPOSER_API SGD final : public detail::RuleOptimizer<SGD, SGDHparams> {
 public:
  static constexpr PluginInfo info{
      "sgd", "Gradient descent with momentum. Weight decay adds weight_decay * w to the gradient"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "SGD"; }
  std::vector<std::string> moment_names() const override;
  bool updates_on_device(const Rates& rates) const override;
  void update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                        const DeviceScalars& scalars) const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

using DecoupledSGDWHparams = SGDHparams;

class COMPOSER_API DecoupledSGDW final
    : public detail::RuleOptimizer<DecoupledSGDW, DecoupledSGDWHparams> {
 public:
  static constexpr PluginInfo info{"decoupled_sgdw",
                                   "SGD whose weight decay follows the schedule but not the size "
                                   "of lr: w *= 1 - weight_decay * lr / initial lr"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "DecoupledSGDW"; }
  std::vector<std::string> moment_names() const override;
  bool updates_on_device(const Rates& rates) const override;
  void update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                        const DeviceScalars& scalars) const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

}  // namespace composer
