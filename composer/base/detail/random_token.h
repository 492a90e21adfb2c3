#pragma once

#include <random>
#include <string>

#include <fmt/format.h>

namespace composer::detail {

/// 32 hexadecimal digits that no seed decides, to tell one run or process from all others.
inline std::string random_token() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

}  // namespace composer::detail
