#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/optim/detail/rule_optimizer.h>

namespace composer {

struct COMPOSER_API AdamHparams {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
  Grouping grouping;

  void describe(Schema& s);
};

class COMPOSER_API Adam final : public detail::RuleOptimizer<Adam, AdamHparams> {
 public:
  static constexpr PluginInfo info{
      "adam",
      "Steps by the gradient's running mean over its running root mean square. Weight decay adds "
      "weight_decay * w to the gradient"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "Adam"; }
  std::vector<std::string> moment_names() const override;
  bool updates_on_device(const Rates& rates) const override;
  void update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                        const DeviceScalars& scalars) const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

struct COMPOSER_API AdamWHparams {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0.01;
  bool amsgrad = false;
  Grouping grouping;

  void describe(Schema& s);
};

class COMPOSER_API AdamW final : public detail::RuleOptimizer<AdamW, AdamWHparams> {
 public:
  static constexpr PluginInfo info{
      "adamw", "Adam whose weight decay bypasses the averages: w *= 1 - weight_decay * lr"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "AdamW"; }
  std::vector<std::string> moment_names() const override;
  bool updates_on_device(const Rates& rates) const override;
  void update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                        const DeviceScalars& scalars) const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

struct COMPOSER_API DecoupledAdamWHparams {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.95};
  double eps = 1e-8;
  double weight_decay = 1e-5;
  bool amsgrad = false;
  Grouping grouping;

  void describe(Schema& s);
};

class COMPOSER_API DecoupledAdamW final
    : public detail::RuleOptimizer<DecoupledAdamW, DecoupledAdamWHparams> {
 public:
  static constexpr PluginInfo info{"decoupled_adamw",
                                   "Adam whose weight decay follows the schedule but not the size "
                                   "of lr: w *= 1 - weight_decay * lr / initial lr"};
  using RuleOptimizer::RuleOptimizer;

  std::string_view class_name() const override { return "DecoupledAdamW"; }
  std::vector<std::string> moment_names() const override;
  bool updates_on_device(const Rates& rates) const override;
  void update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                        const DeviceScalars& scalars) const override;

 private:
  kernels::UpdateRule rule(const Rates& rates, int64_t step) const override;
};

}  // namespace composer
