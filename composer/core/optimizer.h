#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/shards.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// A tensor that is being trained, with what its optimizer remembers of it.
struct Parameter {
  std::string name;
  at::Tensor value;
  /// Shaped and laid out like `value`, in the order of Optimizer::moment_names().
  std::vector<at::Tensor> moments;
  /// Updates so far. During an update, that one is counted.
  int64_t steps = 0;
  /// That count as a 0-dim float. Once a GPU updates the parameter, only this one is kept up.
  at::Tensor device_steps;
  /// Set if `value` is only some rows of the parameter.
  std::optional<Shard> shard;
};

/// The settings that may differ between groups of parameters.
struct Rates {
  double lr = 0;
  /// Before any schedule.
  double initial_lr = 0;
  double weight_decay = 0;
};

/// What changes from one update to the next, as 0-dim floats on a GPU.
struct DeviceScalars {
  at::Tensor lr;
  /// If it is defined and 1, the update must change nothing.
  at::Tensor skip;
};

/// Other rates for the parameters whose names match.
struct COMPOSER_API ParameterGroupHparams {
  std::vector<std::string> match;
  std::optional<double> lr;
  std::optional<double> weight_decay;

  void describe(Schema& s);
};

/// A mixin of every optimizer's hparams.
struct COMPOSER_API Grouping {
  bool decay_norms_and_biases = true;
  std::vector<ParameterGroupHparams> param_groups;

  void describe(Schema& s);
};

/// An update rule. Its Learner holds the state.
class COMPOSER_API Optimizer {
 public:
  static constexpr std::string_view kind = "optimizer";
  /// What an optimizer may depend on beside its hparams.
  struct Context {
    /// False asks for plain ATen operators.
    bool fast_paths = true;
  };

  virtual ~Optimizer() = default;
  /// The key of its learner's state in checkpoints.
  virtual std::string_view name() const = 0;
  /// The PyTorch class of this rule, as logged in `lr-<class>/group<i>`.
  virtual std::string_view class_name() const = 0;

  /// The rates of the parameters that no group claims.
  virtual Rates rates() const = 0;
  /// That mixin of its hparams.
  virtual const Grouping& grouping() const = 0;
  /// Patterns of parameters' names, with the key of the hparams that lists them.
  struct Patterns {
    std::string_view key;
    std::span<const std::string> globs;
  };
  /// Those that it has beside `param_groups`. Each must match a parameter too.
  virtual Patterns patterns() const { return {}; }
  /// The tensors to keep for each parameter, which start at zero.
  virtual std::vector<std::string> moment_names() const = 0;

  /// Updates one group's values and moments in place. Each `value.grad()` is defined and dense.
  /// Runs with autograd off.
  virtual void update(std::span<Parameter* const> parameters, const Rates& rates) const = 0;

  /// Whether a group with these rates can take `update_on_device`.
  virtual bool updates_on_device(const Rates& /*rates*/) const { return false; }
  /// The same update for fp32 parameters on a GPU, laid out like their gradients. It reads
  /// `scalars` and `device_steps` in place of `rates.lr` and `steps`, and must not wait for them:
  /// so a CUDA graph can repeat it, and a loss scaler can skip it.
  virtual void update_on_device(std::span<Parameter* const> parameters, const Rates& rates,
                                const DeviceScalars& scalars) const;
};

}  // namespace composer
