#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace composer::detail {

/// Empty members are unused. A user and password take precedence over a token.
struct HttpAccess {
  std::string user;
  std::string password;
  std::string token;
  std::string ca_file;
  std::string client_certificate;
  bool verify_tls = true;
};

struct HttpRequest {
  const char* method = "POST";
  std::string url;
  std::string_view content_type = "application/json";
  std::string_view body;
};

struct HttpResponse {
  /// 0 if none came. The body then says why.
  long status = 0;
  std::string body;
};

/// Keeps its connection between requests, and follows no redirect. For one thread at a time.
class HttpClient {
 public:
  /// A request is given up within moments of `cancelled` becoming true.
  HttpClient(HttpAccess access, std::function<bool()> cancelled);

  HttpResponse send(const HttpRequest& request);

 private:
  HttpAccess access_;
  std::function<bool()> cancelled_;
  std::shared_ptr<void> connections_;
};

/// Percent-encodes all but letters, digits, `-._~` and slashes.
std::string url_encoded(std::string_view text);

/// `url` without its user and password. Throws ConfigError unless it is the address of an HTTP or
/// HTTPS server, with no query.
std::string public_url(const std::string& url);

}  // namespace composer::detail
