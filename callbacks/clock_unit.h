#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// The unit in which a monitor logs wall-clock time.
enum class ClockUnit : uint8_t { seconds, minutes, hours, days };

constexpr auto enum_names(ClockUnit /*tag*/) {
  return std::to_array<EnumName<ClockUnit>>({{"seconds", ClockUnit::seconds},
                                             {"minutes", ClockUnit::minutes},
                                             {"hours", ClockUnit::hours},
                                             {"days", ClockUnit::days}});
}

namespace detail {

constexpr double seconds_in(ClockUnit unit) {
  return std::array<double, 4>{1, 60, 3600, 86'400}.at(static_cast<size_t>(unit));
}

}  // namespace detail
}  // namespace composer
