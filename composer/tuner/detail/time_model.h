#pragma once

#include <composer/tuner/detail/step_plan.h>

namespace composer::detail {

/// On CPUs of the rank's own.
double compute_seconds(const StepPlan& step);
/// None of it hides behind computing, since it takes the same CPUs.
double communication_seconds(const StepPlan& step);

}  // namespace composer::detail
