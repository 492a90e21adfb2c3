#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/base/timeline.h>
#include <composer/core/optimizer.h>
#include <composer/core/scheduler.h>
#include <composer/core/shards.h>
#include <composer/core/stateful.h>

namespace composer {

namespace detail {
class StepGraphs;
}

/// Parameters that are updated at the same rates.
struct ParameterGroup {
  Rates rates;
  std::vector<Parameter> parameters;
};

/// Which part of a run is one learner's.
struct LearnerRole {
  /// Empty for the one learner of a run that has only an optimizer.
  std::string name;
  /// The term of the loss that it minimises.
  std::string loss_name = "total";
  /// Whether it trains the parameter that has these names. Null: it trains all.
  std::function<bool(std::span<const std::string> names)> trains;
};

/// An optimizer with its schedule and its parameters. Only a learner applies gradients.
class COMPOSER_API Learner : public Stateful {
 public:
  /// It has no parameters until `adopt`. Throws ConfigError for a null pointer.
  Learner(std::shared_ptr<const Optimizer> optimizer,
          std::vector<std::shared_ptr<Scheduler>> schedulers, LearnerRole role = {});

  /// Trains the network's parameters from now on. After surgery, call it again: tensors that are
  /// still there keep their moments. Throws ConfigError for a pattern that matches no parameter.
  void adopt(const torch::nn::Module& network, const Shards& shards = {});

  /// Sets every group's rate for the batch that starts at `now`.
  void schedule(const Timestamp& now, const Timeline& timeline);

  /// Overrides the schedule for the present batch. `group` counts through `groups`.
  void set_lr(size_t group, double lr) { groups_.at(group).rates.lr = lr; }

  /// The gradients that exist, made dense.
  std::vector<at::Tensor> gradients();
  /// Their parameters, in the same order.
  std::vector<at::Tensor> parameters_with_gradients();
  void clear_gradients();
  /// Updates each parameter that has a gradient, unless `skip`, a 0-dim float, is 1.
  void apply_gradients(const at::Tensor& skip = {});

  const LearnerRole& role() const { return role_; }
  const Optimizer& optimizer() const { return *optimizer_; }
  /// First the parameters that `param_groups` leaves, and then each entry's. None is empty.
  const std::vector<ParameterGroup>& groups() const { return groups_; }

  /// Each parameter's moments and count of updates. The weights are the model's to save.
  NamedTensors save_state() const override;
  /// Throws DataError, and changes nothing, if the state does not fit.
  void restore_state(const NamedTensors& saved) override;

 private:
  friend class detail::StepGraphs;

  /// A group's rate on the device.
  struct SentRate {
    at::Tensor tensor;
    double value = 0;
  };

  /// Whether an update is only work for a GPU, which a graph can repeat.
  bool updates_on_device() const;
  /// Brings the rates that such an update reads up to date. `apply_gradients` does it too.
  void send_rates();
  /// Calls `visit` with each tensor that it reads or writes. Some may be undefined.
  void for_each_operand(const std::function<void(const at::Tensor&)>& visit) const;

  bool updates_on_device(const ParameterGroup& group) const;
  const at::Tensor& send_rate(size_t group);

  std::shared_ptr<const Optimizer> optimizer_;
  std::vector<std::shared_ptr<Scheduler>> schedulers_;
  LearnerRole role_;
  std::vector<ParameterGroup> groups_;
  /// One for each group.
  std::vector<SentRate> sent_rates_;
  double multiplier_ = 1;
};

}  // namespace composer
