#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <composer/core/state.h>
#include <composer/trainer/detail/batch_loss.h>
#include <composer/trainer/detail/engine.h>
#include <composer/trainer/detail/loss_scaler.h>
#include <composer/trainer/detail/scoreboard.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

/// Turns `state.batch` into one update, from before_train_batch to the optimizer's step.
class TrainStep : public Stateful {
 public:
  TrainStep(State& state, Engine& engine, const TrainerHparams& hparams);

  /// Takes the model as it stands at the start of training.
  void start();
  void run();

  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  void compute_gradients_within_memory();
  /// Replaces the gradients with those of `batch`, so it can be run again.
  void compute_gradients(const Batch& batch);
  /// In the run's precision. An error names the algorithms that had reshaped the inputs.
  template <class Action>
  void run_model(const Action& action);
  void forward_and_backward(size_t microbatch, bool last, BatchLoss& loss);
  bool unscale_gradients();
  int64_t microbatch_size(int64_t samples) const;

  State& state_;
  Engine& engine_;
  const TrainerHparams& hparams_;
  std::optional<LossScaler> scaler_;
  Scoreboard scoreboard_;
  bool shrinks_on_demand_;
  /// Whether this batch's gradients have been computed before.
  bool repeating_ = false;
  /// Lowered each time that memory runs out, and never raised.
  int64_t most_microbatch_size_;
};

}  // namespace composer::detail
