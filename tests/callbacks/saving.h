// What the tests of checkpoints share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <utility>

#include <composer/base/detail/store.h>

#include <tests/support/training.h>

namespace composer::test {

inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  const auto names = detail::store_for(folder)->list(folder);
  return {names.begin(), names.end()};
}

/// Pauses there, as a signal would.
inline void train_until(TrainerOptions options, int64_t batch) {
  options.callbacks.push_back(on(Event::batch_end, [=](State& state) {
    if (state.timestamp.batch == batch) state.pause_requested = true;
  }));
  Trainer(std::move(options)).fit();
}

}  // namespace composer::test
