// The loops that run the model without training it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <composer/base/error.h>
#include <composer/data/detail/loader.h>
#include <composer/trainer/detail/engine.h>
#include <composer/trainer/detail/scoreboard.h>
#include <composer/trainer/trainer.h>

namespace composer::detail {

/// Tells the data what it needs to know of the model, before a loader reads it.
inline void introduce(const Model& model, Dataset& data) {
  if (const auto size = model.vocab_size()) data.use_vocabulary(*size);
  if (const auto features = model.features()) data.use_features(*features);
}

class Evaluation : public Stateful {
 public:
  Evaluation(State& state, Engine& engine, const TrainerHparams& hparams,
             const std::vector<Evaluator>& evaluators);

  /// `make_room` is called when memory runs out, and returns whether it has freed some.
  void on_shortage(std::function<bool()> make_room) { make_room_ = std::move(make_room); }

  /// Runs the evaluators whose interval has passed since `before`.
  void run_due(const Timestamp& before);
  /// Runs those that are not switched off and have not seen the present weights.
  void run_final();
  std::map<std::string, Scores> run_standalone();

  /// When each evaluator last ran, and its scores.
  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

 private:
  struct Entry {
    std::string label;
    Time interval;
    std::shared_ptr<Dataset> data;
    std::unique_ptr<Loader> loader;
    Scoreboard scoreboard;
    int64_t evaluated_at_batch = -1;
  };

  template <class Predicate>
  void run_where(const Predicate& is_due);
  void evaluate(Entry& entry);
  void evaluate_batch(Entry& entry, const Batch& batch, const Share& share);
  /// Leaves the scores as they were if it throws.
  void evaluate_microbatch(Entry& entry, int64_t position);
  /// Prepares to try again after a microbatch of this size, or throws with the fix.
  void recover(const OutOfMemoryError& error, int64_t size);
  bool may_shrink() const;

  State& state_;
  Engine& engine_;
  const TrainerHparams& hparams_;
  std::vector<Entry> entries_;
  std::function<bool()> make_room_;
  int64_t most_microbatch_size_;
};

void predict(State& state, Engine& engine, const TrainerHparams& hparams,
             std::shared_ptr<Dataset> data, const Trainer::Receiver& receive);

}  // namespace composer::detail
