#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <composer/core/state.h>
#include <composer/trainer/detail/backward_passes.h>
#include <composer/trainer/detail/batch_loss.h>
#include <composer/trainer/detail/engine.h>
#include <composer/trainer/detail/forward_context.h>
#include <composer/trainer/detail/gradient_rules.h>
#include <composer/trainer/detail/gradient_sync.h>
#include <composer/trainer/detail/loss_scaler.h>
#include <composer/trainer/detail/scoreboard.h>
#include <composer/trainer/detail/step_graphs.h>
#include <composer/trainer/hparams.h>

namespace composer::detail {

class TableLearner;

/// What is logged once is not logged again on resuming, so the log is the same as without a break.
inline bool begins_its_log(const State& state) {
  return state.start != Start::autoresumed || state.timestamp.batch == 0;
}

/// Turns `state.batch` into one update, from before_train_batch to the optimizer's step.
class TrainStep : public Stateful {
 public:
  /// `learners` describe those of the state. They are empty if the run has only an optimizer.
  TrainStep(State& state, Engine& engine, const TrainerHparams& hparams, GradientSync& sync,
            TableLearner& tables, std::vector<LearnerHparams> learners);

  /// Takes the model as it stands at the start of training.
  void start();
  /// An `idle` rank has no samples of this batch, and only takes part in the update.
  void run(bool idle);
  /// Gives up the CUDA graphs for the sake of their memory. Returns whether there were any.
  bool make_room() { return graphs_ && graphs_->make_room(); }

  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  void compute_gradients_within_memory();
  /// Before a forward pass that may have to be undone.
  void keep_buffers();
  /// Replaces the gradients with those of `batch`, so it can be run again.
  TooLarge compute_gradients(const Batch& batch);
  /// This rank's part of that. Throws OutOfMemoryError if shrinking is no way out.
  TooLarge run_microbatches(std::span<const Batch> microbatches, BatchLoss& loss);
  /// In the run's precision. An error names the algorithms that had reshaped the inputs.
  template <class Action>
  void run_model(const Action& action);
  void run_microbatch(size_t microbatch, BatchLoss& loss);
  void run_with_graphs(BatchLoss& loss);
  /// Calls `fire` with each event.
  template <class Fire>
  void forward_and_backward(size_t microbatch, BatchLoss& loss, const Fire& fire);
  void backward(size_t microbatch, BatchLoss& loss);
  /// Returns the scaler's flag of an overflow, which is undefined without a scaler.
  at::Tensor unscale_gradients();
  void apply_gradients(const at::Tensor& skip);
  bool scores_batch() const;
  int64_t microbatch_size(int64_t samples) const;

  State& state_;
  Engine& engine_;
  const TrainerHparams& hparams_;
  GradientSync& sync_;
  TableLearner& tables_;
  std::optional<LossScaler> scaler_;
  /// Both are set if the run has `learners`.
  std::optional<GradientRules> rules_;
  std::optional<BackwardPasses> passes_;
  /// Set on a GPU, unless graphs are switched off.
  std::optional<StepGraphs> graphs_;
  Scoreboard scoreboard_;
  /// From before this batch's first forward pass. A replay needs no memory, and so no copy.
  std::optional<BufferSnapshot> buffers_;
  bool shrinks_on_demand_;
  bool idle_ = false;
  /// Whether this batch's gradients have been computed before.
  bool repeating_ = false;
  /// Lowered each time that memory runs out, and never raised.
  int64_t most_microbatch_size_;
};

}  // namespace composer::detail
