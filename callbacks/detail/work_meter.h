#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <composer/callbacks/detail/flops.h>
#include <composer/core/state.h>

namespace composer::detail {

/// Follows a run's events and adds up the FLOPs of training. It asks the model, or else counts one
/// microbatch of each shape as it runs.
class WorkMeter {
 public:
  void on(Event event, const State& state);
  /// Of all ranks, so far. A sample is taken to cost the others what it costs this one.
  double flops() const { return flops_; }
  /// Of the state's batch, unless they have to be counted.
  std::optional<double> known_flops(const State& state) const;

 private:
  void start_microbatch(const State& state);
  void finish_batch(const State& state);

  double flops_ = 0;
  /// On this rank.
  double batch_flops_ = 0;
  bool saw_forward_ = false;
  int64_t samples_before_batch_ = 0;
  std::map<std::vector<int64_t>, double> flops_by_shape_;
  std::vector<int64_t> shape_;
  std::optional<FlopCounter> counter_;
};

}  // namespace composer::detail
