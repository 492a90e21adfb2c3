#pragma once

#include <composer/tuner/detail/trial_log.h>

namespace composer::detail {

/// Times the few fastest trials again, in turn, and returns the one with the least median time.
/// A machine's speed drifts, so one trial each cannot tell close ones apart. The log must have a
/// best, which stands if it allows no further trials.
Trial run_off(TrialLog& log);

}  // namespace composer::detail
