// Files that hold tables: a checkpoint of ours, and those that TorchRec has saved.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <composer/embedding/table_hparams.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>
#include <tests/recommenders/saved_runs.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test {

inline const TableOptimizer table_adam{.adam = TableAdam{.lr = 0.1}};

/// From scripts/record/table_weights.py.
inline const std::filesystem::path table_weights = "tests/recommenders/table_weights";

/// The tables of the recorded files.
inline EmbeddingsHparams recorded_tables() {
  return {.tables = {
              {.name = "user", .num_embeddings = 5, .embedding_dim = 2, .optimizer = table_adam},
              {.name = "item", .num_embeddings = 7, .embedding_dim = 3, .optimizer = table_adam}}};
}

inline std::vector<std::string> notices_of(TrainerOptions options) {
  const auto log = std::make_shared<Recorder>();
  options.loggers = {log};
  const Trainer trainer(std::move(options));
  return log->notices;
}

/// The folder of a finished run.
struct TrainedTables : TemporaryFolder {
  EmbeddingsHparams tables = two_tables(table_adam);
  NamedTensors end = state_of(saving(run_of(tables), path()), /*trained=*/true);

  NamedTensors loaded(const LoadHparams& load = {}) const {
    return state_of(loading(run_of(tables), path(), load), /*trained=*/false);
  }
};

}  // namespace composer::test
