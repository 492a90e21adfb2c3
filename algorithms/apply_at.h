#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// The event at which layers are replaced.
enum class ApplyAt : uint8_t { init, before_load, after_load };

constexpr auto enum_names(ApplyAt /*tag*/) {
  return std::to_array<EnumName<ApplyAt>>({{"init", ApplyAt::init},
                                           {"before_load", ApplyAt::before_load},
                                           {"after_load", ApplyAt::after_load}});
}

}  // namespace composer
