// For work on files that may fail on one rank alone. Each function is a collective that ends alike
// on all ranks: one that failed throws its own error, and the others a RankError that quotes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/process_group.h>

namespace composer::detail {

/// Runs `action` on every rank, and returns all its results.
COMPOSER_API std::vector<std::string> gather_results(ProcessGroup& group,
                                                     const std::function<std::string()>& action);
COMPOSER_API void on_every_rank(ProcessGroup& group, const std::function<void()>& action);

/// Runs `action` on rank 0 alone, and returns its result everywhere.
COMPOSER_API std::string from_first_rank(ProcessGroup& group,
                                         const std::function<std::string()>& action);
COMPOSER_API void on_first_rank(ProcessGroup& group, const std::function<void()>& action);

}  // namespace composer::detail
