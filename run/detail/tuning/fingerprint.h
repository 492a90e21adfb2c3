#pragma once

#include <string>

#include <composer/run/run_hparams.h>

namespace composer::detail {

/// Of all that a trial's result, or the calibration, depends on: the run, the files that it names,
/// the build of `program`, and the machine.
std::string fingerprint(const RunHparams& run, const std::string& program);

}  // namespace composer::detail
