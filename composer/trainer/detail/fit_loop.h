#pragma once

#include <memory>

#include <composer/data/detail/feed.h>
#include <composer/data/detail/loader.h>
#include <composer/trainer/detail/batch_clock.h>
#include <composer/trainer/detail/engine.h>
#include <composer/trainer/detail/evaluation.h>
#include <composer/trainer/detail/train_step.h>

namespace composer::detail {

/// The training loop, a batch at a time. Its place in the data is `state.timestamp`.
class FitLoop : public Stateful {
 public:
  FitLoop(State& state, Engine& engine, const TrainerHparams& hparams, Loader& loader,
          TrainStep& train_step, Evaluation& evaluation);

  /// Returns whether there is more to train.
  bool step(const Stateful& run);
  /// Makes the next step find its place in the data again, after an error.
  void lose_place() { reading_ = false; }

  NamedTensors save_state() const override;
  /// Throws ConfigError if the saved run cut its data into other batches.
  void restore_state(const NamedTensors& saved) override;

 private:
  void advance();
  void start_fit(const Stateful& run);
  void start_epoch();
  void train_batch();
  void end_epoch();
  void end_iteration();
  void end_fit();
  void publish(const Timestamp& before);

  /// Fires `end`, runs the evaluators that have become due, and fires `checkpoint`.
  void close_period(const Timestamp& before, Event end, Event checkpoint);
  /// Learns whether any rank wants to stop or pause. A collective.
  void hear_requests();
  void rule_out_tokens();
  bool reached_max_duration() const;
  bool should_stop() const { return reached_max_duration() || stopping_; }

  State& state_;
  Engine& engine_;
  const TrainerHparams& hparams_;
  Feed feed_;
  TrainStep& train_step_;
  Evaluation& evaluation_;
  BatchClock clock_;

  bool fitting_ = false;
  bool stopping_ = false;
  bool pausing_ = false;
  bool reading_ = false;
  bool in_iteration_ = false;
};

}  // namespace composer::detail
