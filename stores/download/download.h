// One GET over HTTP or HTTPS, as datasets and the store of https:// locations both make it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

struct Download {
  std::string url;
  /// Gets each piece of the body, and the length of all of it or -1. It may throw.
  std::function<void(std::string_view piece, int64_t total)> receive;
  /// How long the server may be silent.
  std::chrono::seconds patience;
  /// Sent to the scheme, host and port of `url`, and to no other that it redirects to.
  std::string bearer_token;
};

struct DownloadResult {
  /// Why the body did not arrive whole, or nothing.
  std::string failure;
  /// The rest is of the last response, after any redirects.
  long status = 0;
  std::string url;
  std::string content_type;
};

/// Follows redirects, but from HTTPS only to HTTPS. Trusts the certificate authorities in the file
/// that `CURL_CA_BUNDLE` or `SSL_CERT_FILE` names, or else libcurl's own.
COMPOSER_API DownloadResult perform(const Download& download);

}  // namespace composer::detail
