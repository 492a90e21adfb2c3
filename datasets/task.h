#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// What the targets of a user's own data are for.
enum class SupervisedTask : uint8_t { classification, regression };

constexpr auto enum_names(SupervisedTask /*tag*/) {
  return std::to_array<EnumName<SupervisedTask>>(
      {{"classification", SupervisedTask::classification},
       {"regression", SupervisedTask::regression}});
}

}  // namespace composer
