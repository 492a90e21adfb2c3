// Lays the states of a run's parts side by side in one map.
#pragma once

#include <map>
#include <string>

#include <composer/base/time.h>
#include <composer/core/stateful.h>

namespace composer::detail {

/// By the prefix that each part's names get.
using StatefulParts = std::map<std::string, Stateful*>;

NamedTensors save_parts(const StatefulParts& parts, const Timestamp& time);
Timestamp saved_time(const NamedTensors& saved);
void restore_parts(const StatefulParts& parts, const NamedTensors& saved);

}  // namespace composer::detail
