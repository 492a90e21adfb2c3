#pragma once

#include <string_view>
#include <vector>

#include <composer/core/state.h>

namespace composer::detail {

/// The running tallies of some metrics.
class Scoreboard {
 public:
  explicit Scoreboard(Metrics metrics = {});

  void add(const Outputs& outputs, const Batch& batch);
  void clear();
  /// Makes the tallies those of all ranks. A collective.
  void merge_ranks(const State& state);
  /// Logs each metric as `metrics/<label>/<name>`, without waiting for the device.
  void log(State& state, std::string_view label) const;
  Scores read() const;

 private:
  void merge(size_t metric, at::Tensor tally);

  Metrics metrics_;
  std::vector<at::Tensor> tallies_;
};

}  // namespace composer::detail
