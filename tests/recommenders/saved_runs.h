// Runs of the bag model that save and load.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>

#include <tests/support/test.h>

namespace composer::test {

inline const std::string user_weight = "embeddings.embedding_bags.user.weight";
inline const std::string item_weight = "embeddings.embedding_bags.item.weight";

inline TrainerOptions run_of(const EmbeddingsHparams& tables) {
  TrainerOptions options = bag_run(std::make_shared<BagModel>(tables));
  options.hparams.run_name = "bags";
  return options;
}

/// Saves `ba1`, `ba2` and `ba3`, and resumes from the last that is there.
inline TrainerOptions saving(TrainerOptions options, const std::filesystem::path& folder) {
  options.callbacks.push_back(CheckpointSaver::make(
      {.folder = folder.string(), .filename = "ba{batch}", .save_interval = 1_ba}));
  options.hparams.load.autoresume = true;
  return options;
}

inline TrainerOptions loading(TrainerOptions options, const std::filesystem::path& source,
                              LoadHparams load = {}) {
  load.load_path = source.string();
  options.hparams.load = load;
  return options;
}

/// The weights and the optimizers' state, after training to the end or as the run starts.
inline NamedTensors state_of(const TrainerOptions& options, bool trained) {
  Trainer trainer(options);
  if (trained) trainer.fit();
  NamedTensors state = trainer.save_state();
  std::erase_if(state, [](const auto& item) {
    return !item.first.starts_with("model/") && !item.first.starts_with("learners/");
  });
  return state;
}

inline void check_same(const NamedTensors& found, const NamedTensors& expected) {
  CHECK_FALSE(expected.empty());
  CHECK(found.size() == expected.size());
  for (const auto& item : expected) {
    CAPTURE(item.first);
    REQUIRE(found.contains(item.first));
    CHECK(found.at(item.first).dtype() == item.second.dtype());
    CHECK(found.at(item.first).equal(item.second));
  }
}

inline void flip_byte(const std::filesystem::path& path, int64_t position) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto flipped = static_cast<char>(file.seekg(position).get() ^ 1);
  REQUIRE(file.seekp(position).put(flipped).good());
}

}  // namespace composer::test
