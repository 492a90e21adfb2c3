#pragma once

#include <cstdint>

#include <composer/base/export.h>
#include <composer/tuner/detail/calibration.h>
#include <composer/tuner/strategy.h>

namespace composer {

/// Of one step of training, as it is predicted or measured.
struct Cost {
  /// The most that the tensors of any one rank hold, as `memory_limit` counts it.
  int64_t peak_bytes = 0;
  double step_seconds = 0;
};

namespace detail {

/// The cost of a step on a machine with `cpus`, by arithmetic alone. Throws Error if the
/// calibration has not probed the strategy's threads or ranks.
COMPOSER_API Cost predict_cost(const Calibration& calibration, const Strategy& strategy,
                               int64_t batch_size, int cpus);

}  // namespace detail
}  // namespace composer
