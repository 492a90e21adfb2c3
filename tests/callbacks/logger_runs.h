// What the tests of loggers share: runs that are cut short and resumed, and their files' lines.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tests/support/training.h>

namespace composer::test {

/// What a checkpoint gives back to a run.
struct Saved {
  NamedTensors state;
  std::string run_id;
};

inline TrainerOptions logged_run(Time max_duration, std::shared_ptr<Logger> logger) {
  TrainerOptions options = toy_run(max_duration);
  options.hparams.run_name = "toy";
  options.loggers = {std::move(logger)};
  return options;
}

/// Trains to the end, and returns the run as it was after `batches`.
inline Saved fit_and_save(TrainerOptions options, int batches) {
  Trainer trainer(std::move(options));
  for (int i = 0; i < batches; ++i) trainer.step();
  Saved saved{trainer.save_state(), trainer.state().run_id};
  for (auto& [name, tensor] : saved.state) tensor = tensor.clone();
  if (trainer.state().elapsed_fraction() < 1) trainer.fit();
  return saved;
}

inline void resume(TrainerOptions options, const Saved& saved, Start start = Start::autoresumed) {
  Trainer trainer(std::move(options));
  trainer.restore_state(saved.state);
  trainer.state().start = start;
  trainer.state().run_id = saved.run_id;
  trainer.fit();
}

inline std::vector<std::string> lines_of(const std::filesystem::path& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

}  // namespace composer::test
