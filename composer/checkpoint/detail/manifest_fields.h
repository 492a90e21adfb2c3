// What the manifest's writer and its parser must agree on.
#pragma once

#include <string>
#include <string_view>

#include <crc32c/crc32c.h>
#include <fmt/format.h>

namespace composer::detail {

inline constexpr std::string_view manifest_format = "composer checkpoint";
/// The last key. Its value is the checksum of the bytes before its opening quote.
inline constexpr std::string_view manifest_checksum_key = "manifest_crc32c";

inline std::string checksum_text(std::string_view bytes) {
  return fmt::format("{:08x}", crc32c::Crc32c(bytes.data(), bytes.size()));
}

}  // namespace composer::detail
