#pragma once

#include <composer/hparams/detail/translation.h>
#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Turns Pax's `name` and `train` into our keys, and unsets `train`. What is said both ways is a
/// problem.
Translation::Result translate_pax(RunHparams& run, const Translation::IsGiven& is_given);

/// Translates and validates a run that C++ has filled in, where a key counts as given if it differs
/// from its default. Throws ConfigError.
RunHparams translated(RunHparams run);

}  // namespace composer::detail
