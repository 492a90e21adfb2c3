// Checks finished hparams against their rules, wherever the values came from.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <composer/hparams/detail/description.h>

namespace composer::detail {

/// What loading knows that the values do not show. Keys are dotted paths.
struct History {
  /// Keys that nothing set.
  std::set<std::string> unset;
  /// Keys whose errors are already reported.
  std::set<std::string> failed;
  /// Whether missing keys and failed checks are let through.
  bool partial = false;
};

std::vector<Problem> find_problems(Slot hparams, History history = {});

/// Whether the value is null, or a string or list with nothing in it.
bool is_empty(Slot slot);

}  // namespace composer::detail
