#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// The bytes at an HTTP or HTTPS address. Throws DataError if their MD5 digest is not `md5`, if
/// there are more than `max_bytes`, or if the server is silent for `patience`.
COMPOSER_API std::string download_checked(const std::string& url, std::string_view md5,
                                          int64_t max_bytes,
                                          std::chrono::seconds patience = std::chrono::seconds(15));

/// In lower-case hexadecimal.
COMPOSER_API std::string md5_of(std::string_view bytes);

}  // namespace composer::detail
