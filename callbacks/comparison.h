#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <composer/base/enum_names.h>

namespace composer {

/// Which way a metric is better.
enum class Comparison : uint8_t { greater, less };

constexpr auto enum_names(Comparison /*tag*/) {
  return std::to_array<EnumName<Comparison>>({{"greater", Comparison::greater},
                                              {"gt", Comparison::greater},
                                              {"less", Comparison::less},
                                              {"lt", Comparison::less}});
}

namespace detail {

/// The one given, or else `less` for a metric whose name says that it measures a fault.
inline Comparison comparison_for(std::string_view metric, std::optional<Comparison> given) {
  if (given) return *given;
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  for (const std::string_view fault : {"loss", "error", "perplexity", "entropy"}) {
    if (!std::ranges::search(metric, fault, {}, lower).empty()) return Comparison::less;
  }
  return Comparison::greater;
}

/// Whether `value` is better than `other` by more than `margin`. NaN never is.
inline bool is_better(Comparison comparison, double value, double other, double margin = 0) {
  return comparison == Comparison::greater ? value > other + margin : value < other - margin;
}

}  // namespace detail
}  // namespace composer
