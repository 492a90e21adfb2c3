#pragma once

#include <string>
#include <vector>

#include <composer/cli/report/runs.h>

namespace composer::report {

/// One HTML page, in valid UTF-8, that needs no other file and no network.
std::string render_page(const std::vector<Run>& runs);

}  // namespace composer::report
