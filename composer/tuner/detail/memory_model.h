#pragma once

#include <composer/tuner/detail/step_plan.h>

namespace composer::detail {

/// Walks through the step, and returns the most that tensors hold on the way.
double peak_bytes(const StepPlan& step);

}  // namespace composer::detail
