#pragma once

#include <composer/tuner/detail/calibration.h>

namespace composer::test {

inline constexpr int64_t mib = 1 << 20;

/// A chain of segments, each with one weight of 8 MiB, trained with Adam. For each sample, a
/// segment keeps 1 MiB, or only its input of 1/8 MiB if it is recomputed; on one thread it takes 1
/// ms forward and 2 ms backward. Threads divide that, and collectives take 1 ms a MiB.
inline detail::Calibration toy_calibration(int segments, const detail::CalibrationPlan& plan) {
  constexpr int64_t weight = 8 * mib;
  detail::Calibration calibration{.segments = segments, .moments = 2};
  for (int i = 0; i < segments; ++i) {
    calibration.weights.push_back({.bytes = weight, .rows = 1024, .unit = i, .stretch = i + 1});
  }
  const auto footprint = [&](double kept, double working) {
    detail::Footprint passes{.start = {0}, .forward_peak = {0}};
    for (int i = 0; i < segments; ++i) {
      passes.start.push_back(i * kept);
      passes.forward_peak.push_back((i * kept) + working);
      passes.backward_peak.push_back((i * kept) + working + weight);
      passes.backward_order.push_back(segments - 1 - i);
    }
    return passes;
  };
  for (const int threads : plan.thread_counts) {
    for (const int64_t samples : {2, 4}) {
      const double seconds = 1e-3 * samples / threads;
      detail::Probe probe{.threads = threads,
                          .samples = samples,
                          .kept = footprint(samples * mib, samples * mib),
                          .recomputed = footprint(samples * mib / 8.0, samples * mib),
                          .forward_seconds = std::vector(segments + 1, seconds),
                          .backward_seconds = 2 * segments * seconds,
                          .update_seconds = 8e-3,
                          .accumulate_seconds = 4e-3};
      probe.forward_seconds[0] = 0;
      calibration.probes.push_back(probe);
    }
  }
  constexpr double per_byte = 1e-3 / mib;
  for (const int ranks : plan.rank_counts) {
    calibration.links.push_back({ranks, 0, per_byte, per_byte, per_byte});
  }
  return calibration;
}

}  // namespace composer::test
