#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// What the targets of a user's own data are for.
enum class Task : uint8_t { classification, regression };

constexpr auto enum_names(Task /*tag*/) {
  return std::to_array<EnumName<Task>>(
      {{"classification", Task::classification}, {"regression", Task::regression}});
}

}  // namespace composer
