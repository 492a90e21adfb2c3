#pragma once

#include <cstdint>

#include <composer/tuner/detail/trial_log.h>

namespace composer::detail {

/// Times the few most promising trials again, in rounds, and returns the one that does best against
/// the others of its round. A machine's speed drifts, so only neighbouring timings compare. The log
/// must have a best, which stands if it allows no further trials.
Trial run_off(TrialLog& log, int64_t batch_size, int segments);

}  // namespace composer::detail
