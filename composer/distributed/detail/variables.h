#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

#include <composer/base/error.h>

namespace composer::detail {

// What our launcher hands its ranks beside Composer's variables: descriptors that they inherit.

/// The socket on which rank 0 serves the store. It listens already, so nobody can take its port.
inline constexpr const char* store_socket_variable = "LAUNCHER_STORE_FD";
/// The file to which a rank appends why the run has failed.
inline constexpr const char* report_file_variable = "LAUNCHER_REPORT_FD";

/// An empty variable counts as unset.
inline std::optional<std::string> text_variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr || *text == '\0' ? std::nullopt : std::optional<std::string>(text);
}

template <class Integer = int>
std::optional<Integer> integer_variable(const char* name) {
  const auto text = text_variable(name);
  if (!text) return std::nullopt;
  Integer value = 0;
  const char* end = text->data() + text->size();
  if (const auto read = std::from_chars(text->data(), end, value);
      read.ec != std::errc{} || read.ptr != end) {
    throw ConfigError("the variable {} is '{}'; make it a whole number, or unset it", name, *text);
  }
  return value;
}

inline constexpr const char* agent_store_variable = "TORCHELASTIC_USE_AGENT_STORE";

/// Whether torchrun serves a store at this port of the first machine, so that rank 0 must not.
inline bool torchrun_serves(int port) {
  return text_variable(agent_store_variable) == "True" &&
         text_variable("MASTER_PORT") == std::to_string(port);
}

}  // namespace composer::detail
