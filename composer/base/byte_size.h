#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer {

/// An amount of memory, written as `180MB`, `1.5GiB` or a number of bytes.
struct COMPOSER_API ByteSize {
  int64_t bytes = 0;

  /// Throws ConfigError for any other text.
  static ByteSize parse(std::string_view text);
  /// Exact, so that `parse` gives this size back.
  std::string to_string() const;

  bool operator==(const ByteSize&) const = default;
};

namespace detail {

/// Three significant digits, for messages: `1.23 GB`.
COMPOSER_API std::string format_bytes(double bytes);

}  // namespace detail
}  // namespace composer
