// Types of field that the standard library lacks.
#pragma once

#include <cstdint>
#include <string>

namespace composer {

/// An integer, or the word `auto`.
struct CountOrAuto {
  /// Means nothing while `automatic`.
  int64_t count = 1;
  bool automatic = false;

  bool operator==(const CountOrAuto&) const = default;
};

/// A map whose keys the schema does not know, as the text of a JSON object.
struct FreeMap {
  std::string json = "{}";

  bool operator==(const FreeMap&) const = default;
};

}  // namespace composer
