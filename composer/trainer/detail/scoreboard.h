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
  /// Logs each metric as `metrics/<label>/<name>`, without waiting for the device, and returns the
  /// values by name.
  NamedTensors log(State& state, std::string_view label) const;

 private:
  void merge(size_t metric, at::Tensor tally);
  at::Tensor whole_tally(size_t metric) const;

  Metrics metrics_;
  /// For each metric, in order. Each part is over twice the size of the next, so that a tally that
  /// keeps its samples is not copied whole for every batch.
  std::vector<std::vector<at::Tensor>> parts_;
};

}  // namespace composer::detail
