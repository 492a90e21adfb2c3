#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <composer/tuner/detail/calibration.h>
#include <composer/tuner/strategy.h>

namespace composer::detail {

/// One step of a strategy on its busiest rank, with the probes that tell what it costs.
struct StepPlan {
  StepPlan(const Calibration& probed, const Strategy& chosen, int64_t batch_size, int threads);

  /// A figure of the probes, at any microbatch size: on the line through the two probes around
  /// it, or through the nearest two.
  template <class Figure>
  double at(int64_t samples, const Figure& figure) const {
    size_t upper = 0;
    while (upper + 1 < probes.size() && (upper == 0 || probes[upper]->samples < samples)) ++upper;
    const Probe& high = *probes[upper];
    const double per_sample = figure(high) / high.samples;
    if (upper == 0) return per_sample * samples;
    const Probe& low = *probes[upper - 1];
    double slope = (figure(high) - figure(low)) / (high.samples - low.samples);
    // Noise must not be magnified: nothing falls with more samples, or outgrows them.
    if (samples > high.samples) slope = std::max(0.0, std::min(slope, per_sample));
    return std::max(0.0, figure(high) + (slope * (samples - high.samples)));
  }

  bool recomputes(int stretch) const { return stretch > 0 && strategy.recomputes(stretch - 1); }
  bool is_sharded(const WeightFacts& weight) const { return stage > 0 && weight.rows > 0; }
  bool is_cut(const WeightFacts& weight) const { return stage == 3 && weight.unit >= 0; }
  /// Of the largest shard, or of the whole weight if it is not sharded.
  double own_bytes(const WeightFacts& weight) const;

  const Calibration& calibration;
  const Strategy& strategy;
  int stage;
  int64_t share;
  int64_t microbatch_size;
  int64_t microbatches;
  /// Those with the strategy's threads.
  std::vector<const Probe*> probes;
};

}  // namespace composer::detail
