#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// Standard error or standard output.
enum class ConsoleStream : uint8_t { error, output };

constexpr auto enum_names(ConsoleStream /*tag*/) {
  return std::to_array<EnumName<ConsoleStream>>(
      {{"stderr", ConsoleStream::error}, {"stdout", ConsoleStream::output}});
}

}  // namespace composer
