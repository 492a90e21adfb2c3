#pragma once

#include <array>
#include <string_view>

namespace composer {

/// One spelling of an enumerator. An enum gains names through a function beside it:
///
///     constexpr auto enum_names(Side) {
///       return std::to_array<EnumName<Side>>({{"left", Side::left}, {"right", Side::right}});
///     }
///
/// An enumerator may have several names; the first is the one that is printed.
template <class Enum>
struct EnumName {
  std::string_view name;
  Enum value;
};

/// An enum that has `enum_names`, and so can be a field of hparams.
template <class Enum>
concept NamedEnum = requires(Enum value) { enum_names(value); };

/// The enumerator's first name, or `?` if it has none.
template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  for (const auto& entry : enum_names(value)) {
    if (entry.value == value) return entry.name;
  }
  return "?";
}

}  // namespace composer
