#include <composer/tuner/detail/step_plan.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>

namespace composer::detail {

StepPlan::StepPlan(const Calibration& probed, const Strategy& chosen, int64_t batch_size,
                   int threads)
    : calibration(probed),
      strategy(chosen),
      stage(chosen.stage()),
      share(chosen.share(batch_size)),
      microbatch_size(chosen.microbatch_size(batch_size)),
      microbatches(divide_up(share, microbatch_size)) {
  for (const Probe& probe : calibration.probes) {
    if (probe.threads == threads) probes.push_back(&probe);
  }
  if (probes.empty()) throw Error("the calibration has no probe with {} threads", threads);
}

double StepPlan::own_bytes(const WeightFacts& weight) const {
  const auto whole = static_cast<double>(weight.bytes);
  return is_sharded(weight) ? whole / weight.rows * divide_up(weight.rows, strategy.degree())
                            : whole;
}

}  // namespace composer::detail
