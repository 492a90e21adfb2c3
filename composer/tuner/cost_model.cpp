#include <composer/tuner/cost_model.h>

#include <algorithm>
#include <cmath>

#include <composer/tuner/detail/memory_model.h>
#include <composer/tuner/detail/time_model.h>

namespace composer::detail {

Cost predict_cost(const Calibration& calibration, const Strategy& strategy, int64_t batch_size,
                  int cpus) {
  const int threads = strategy.threads(cpus);
  const StepPlan step(calibration, strategy, batch_size, threads);
  // Threads that outnumber the CPUs take turns.
  const double crowding =
      std::max(1.0, static_cast<double>(strategy.ranks()) * threads / std::max(threads, cpus));
  return {.peak_bytes = std::llround(peak_bytes(step)),
          .step_seconds = (compute_seconds(step) * crowding) + communication_seconds(step)};
}

}  // namespace composer::detail
