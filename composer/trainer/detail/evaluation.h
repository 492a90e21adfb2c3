// The loops that run the model without training it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <composer/data/loader.h>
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
  void evaluate_batch(Entry& entry, const Batch& batch);

  State& state_;
  Engine& engine_;
  const TrainerHparams& hparams_;
  std::vector<Entry> entries_;
};

void predict(State& state, Engine& engine, const TrainerHparams& hparams,
             std::shared_ptr<Dataset> data, const Trainer::Receiver& receive);

}  // namespace composer::detail
