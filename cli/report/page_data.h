#pragma once

#include <vector>

#include <nlohmann/json_fwd.hpp>

#include <composer/cli/report/runs.h>

namespace composer::report {

/// All that the page shows, for its script to draw. An array that is "by run" has one item for
/// each run, which is null where the run has nothing to show.
nlohmann::json page_data(const std::vector<Run>& runs);

}  // namespace composer::report
