#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/algorithm.h>
#include <composer/core/callback.h>
#include <composer/core/dataset.h>
#include <composer/core/model.h>
#include <composer/core/optimizer.h>
#include <composer/core/process_group.h>
#include <composer/core/scheduler.h>
#include <composer/core/state.h>
#include <composer/hparams/choice.h>
#include <composer/trainer/hparams.h>
#include <composer/trainer/learner_hparams.h>

namespace composer {

namespace detail {
struct StartingPoint;
}

/// A dataset to evaluate on, with when and by what.
struct Evaluator {
  std::shared_ptr<Dataset> data;
  EvaluatorHparams hparams;
  /// Computed beside the model's own.
  Metrics metrics;
};

/// The parts of a run. Evaluation and prediction need only a model and a batch size.
struct TrainerOptions {
  std::shared_ptr<Model> model;
  std::shared_ptr<Dataset> train_data;
  /// Short for an evaluator with the label `eval`.
  std::shared_ptr<Dataset> val_data;
  std::vector<Evaluator> evaluators;
  /// Such as `AdamW::with({.lr = 1e-3})`.
  Choice<Optimizer> optimizer;
  std::vector<std::shared_ptr<Scheduler>> schedulers;
  /// In place of `optimizer` and `schedulers`.
  std::vector<LearnerHparams> learners;
  std::vector<std::shared_ptr<Algorithm>> algorithms;
  std::vector<std::shared_ptr<Callback>> callbacks;
  std::vector<std::shared_ptr<Logger>> loggers;
  /// Unset: a GPU if there is one.
  std::optional<at::Device> device;
  /// The ranks that each make a Trainer with the same options. Unset: this process alone.
  std::shared_ptr<ProcessGroup> process_group;
  TrainerHparams hparams;
  /// The whole run as YAML, for checkpoints and loggers to record. Empty: the dump of `hparams`.
  std::string config;
  /// For the Trainer. What `assemble` has read for `load_path` or `autoresume`.
  std::shared_ptr<detail::StartingPoint> starting_point;
};

/// Runs the event loop over one State. It prints nothing and writes no file; plugins do.
///
/// LibTorch's errors come out as Error, with the original nested inside. With several ranks, all
/// must make the same calls. It reseeds LibTorch's default generator before each forward pass, so
/// Trainers that run at once in one process disturb each other's draws from that.
class COMPOSER_API Trainer : public Stateful {
 public:
  /// Checks the options, fires `init`, and loads what `autoresume` or `load_path` names. Moves the
  /// model to the device. Throws ConfigError for options that cannot work.
  explicit Trainer(TrainerOptions options);
  /// Closes the Trainer.
  ~Trainer() override;

  /// Trains until `max_duration`, or until a stop or a pause is requested.
  void fit();
  /// Trains one batch, with the evaluation and epoch end that fall after it. Returns whether
  /// there is more to train.
  bool step();
  /// Ends training after the current batch. Any thread may call it; `fit` can go on afterwards.
  void request_stop() { state().stop_requested = true; }
  /// The same, but without the final evaluation and `fit_end`, as if the run had been cut off.
  void request_pause() { state().pause_requested = true; }

  /// Runs every evaluator, and returns their scores by label. Throws ConfigError if there is none.
  std::map<std::string, Scores> eval();

  /// The model's outputs for every sample, in the dataset's order, on the CPU. Throws DataError
  /// if the data has other `conventions` than the model, apart from its classes.
  NamedTensors predict(std::shared_ptr<Dataset> data);
  /// Gets a batch and its outputs, on the run's device. Returns whether to go on.
  using Receiver = std::function<bool(const Batch&, const Outputs&)>;
  /// Hands over each batch's outputs instead of keeping them.
  void predict(std::shared_ptr<Dataset> data, const Receiver& receive);
  /// Those of the training data, or without any, of the checkpoint. New data follows them if it is
  /// built with them as its context's `trained`.
  Conventions conventions() const;

  /// Lets callbacks and loggers finish. What they throw becomes a notice. No event may follow.
  void close();

  State& state();
  const State& state() const;

  /// Between two steps: the time, the model, the learners and every plugin. Of what is sharded,
  /// only this rank's rows. The tensors may be the live ones: copy them to keep them.
  NamedTensors save_state() const override;
  /// Takes what a Trainer with the same options has saved.
  void restore_state(const NamedTensors& saved) override;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// The calling thread's current GPU if there is one, and otherwise the CPU.
COMPOSER_API at::Device default_device();
/// That GPU. Throws ConfigError if there is none.
COMPOSER_API at::Device require_gpu();

}  // namespace composer
