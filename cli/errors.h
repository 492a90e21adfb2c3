#pragma once

#include <cstdio>
#include <exception>
#include <string_view>

#include <fmt/format.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::cli {

inline int status_of(const std::exception& error) {
  constexpr int failure_status = 1;
  constexpr int usage_status = 2;
  return dynamic_cast<const ConfigError*>(&error) != nullptr ? usage_status : failure_status;
}

/// Does not throw if standard error has lost its reader, as fmt::print would.
inline void print_error(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  static_cast<void>(std::fputs(fmt::format("error: {}\n", text).c_str(), stderr));
}

/// The errors that are nested in this one, such as LibTorch's with its backtrace.
inline void print_causes(const std::exception& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const std::exception& cause) {
    print_error(cause.what());
    print_causes(cause);
  }
}

inline DataError unwritten_result() {
  return DataError("cannot write the result: {}", detail::system_reason());
}

}  // namespace composer::cli
