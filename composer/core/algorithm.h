#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/core/data_shape.h>
#include <composer/core/dataset.h>
#include <composer/core/event.h>
#include <composer/core/stateful.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct State;

/// Changes how the model is trained, by changing the State at events. At each it acts before the
/// callbacks and loggers, but at `init` after them. It runs on every rank, and serves one Trainer.
class COMPOSER_API Algorithm : public Stateful {
 public:
  static constexpr std::string_view kind = "algorithm";
  using Context = NoContext;

  /// In messages, and the key of its state in checkpoints.
  virtual std::string_view name() const = 0;

  /// Whether to apply at this event. All algorithms are asked before any applies.
  virtual bool match(Event event, const State& state) const = 0;
  virtual void apply(Event event, State& state) = 0;

  /// A higher priority applies earlier; equal ones keep their listed order. An `after_` event
  /// unwinds its `before_` event in reverse.
  virtual int priority() const { return 0; }

  /// Stands between before_train_batch and after_train_batch. `compute` replaces the gradients with
  /// those of the batch. A second call makes the same random draws, and leaves the logged loss, the
  /// metrics and the network's buffers as the first left them. The first listed is outermost.
  virtual void compute_gradients(State& /*state*/, const std::function<void()>& compute) {
    compute();
  }

  /// As Callback::capturable. From before_forward to after_backward, it and its layers may give
  /// the device work, if that is the same for every batch and has no effect on the host.
  virtual bool capturable(const State& /*state*/) const { return false; }

  /// A change of each training input, made in the loader's threads. It is asked for once, in the
  /// listed order, and may throw ConfigError if the data does not suit.
  virtual SampleTransform sample_transform(const DataShape& /*data*/) const { return nullptr; }

  /// If the weights that it trains make sense only with it: its hparams, as YAML. Checkpoints
  /// record that, and refuse to load into a run that lacks the algorithm.
  virtual std::optional<std::string> surgery() const { return std::nullopt; }

  /// Why the two cannot be in one run, if they cannot. Either of them may say so.
  virtual std::optional<std::string> conflict_with(const Algorithm& /*other*/) const {
    return std::nullopt;
  }
};

namespace detail {

/// Throws ConfigError if two of the algorithms conflict.
COMPOSER_API void check_compatible(std::span<const std::shared_ptr<Algorithm>> algorithms);

}  // namespace detail
}  // namespace composer
