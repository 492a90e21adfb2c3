#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// What parts the whole from the fraction in a table's numbers.
enum class DecimalMark : uint8_t { point, comma };

constexpr auto enum_names(DecimalMark /*tag*/) {
  using enum DecimalMark;
  return std::to_array<EnumName<DecimalMark>>(
      {{"point", point}, {"comma", comma}, {".", point}, {",", comma}});
}

}  // namespace composer
