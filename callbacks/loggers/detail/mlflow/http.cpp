#include <composer/callbacks/loggers/detail/mlflow/http.h>

#include <array>
#include <new>
#include <utility>

#include <curl/curl.h>
#include <fmt/format.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr long connect_seconds = 10;
constexpr long silence_seconds = 30;
constexpr int poll_milliseconds = 20;
constexpr size_t largest_response = 64 << 20;

using Url = std::unique_ptr<CURLU, void (*)(CURLU*)>;

/// Null if `text` is no URL.
Url parse_url(const std::string& text) {
  Url url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) url.reset();
  return url;
}

std::string part_of(const Url& url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url.get(), part, &text, 0) != CURLUE_OK) return {};
  std::string copy = text;
  curl_free(text);
  return copy;
}

/// Any result but `count` stops the transfer.
size_t append_to_body(char* data, size_t /*one*/, size_t count, void* destination) noexcept {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + count > largest_response) return 0;
  try {
    body.append(data, count);
    return count;
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

void set_up_request(CURL* curl, const HttpRequest& request) {
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "composer");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
  if (!request.body.empty()) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size follows.
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
  }
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // Otherwise giving up would wait for a name server that does not answer.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, silence_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  // A proxy would reach its own loopback interface, not ours.
  const std::string host = to_lower(part_of(parse_url(request.url), CURLUPART_HOST));
  if (host == "localhost" || host == "127.0.0.1" || host == "[::1]") {
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
  }
}

void set_up_access(CURL* curl, const HttpAccess& access) {
  if (!access.user.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, access.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, access.password.c_str());
  } else if (!access.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, access.token.c_str());
  }
  if (!access.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, access.ca_file.c_str());
  if (!access.client_certificate.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, access.client_certificate.c_str());
  }
  if (!access.verify_tls) {
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
  }
}

/// Like `curl_easy_perform`, but it can be cancelled.
CURLcode perform(CURLM* connections, CURL* curl, const std::function<bool()>& cancelled) {
  if (curl_multi_add_handle(connections, curl) != CURLM_OK) return CURLE_FAILED_INIT;
  int running = 0;
  while (!cancelled() && curl_multi_perform(connections, &running) == CURLM_OK && running > 0) {
    curl_multi_poll(connections, nullptr, 0, poll_milliseconds, nullptr);
  }
  int unread = 0;
  const CURLMsg* done = curl_multi_info_read(connections, &unread);
  const CURLcode result = done != nullptr ? done->data.result : CURLE_OPERATION_TIMEDOUT;
  curl_multi_remove_handle(connections, curl);
  return result;
}

}  // namespace

HttpClient::HttpClient(HttpAccess access, std::function<bool()> cancelled)
    : access_(std::move(access)), cancelled_(std::move(cancelled)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) connections_.reset(curl_multi_init(), curl_multi_cleanup);
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, fmt::format("Content-Type: {}", request.content_type).c_str()),
      curl_slist_free_all);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl || !connections_) return {0, "libcurl does not start"};
  set_up_request(curl.get(), request);
  set_up_access(curl.get(), access_);
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, &append_to_body);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &response.body);

  const CURLcode result = perform(connections_.get(), curl.get(), cancelled_);
  if (result != CURLE_OK) {
    return {0, reason[0] != '\0' ? reason.data() : curl_easy_strerror(result)};
  }
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

std::string url_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       std::string_view("-._~/").find(c) != std::string_view::npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

std::string public_url(const std::string& url) {
  const Url parts = parse_url(url);
  const std::string scheme = part_of(parts, CURLUPART_SCHEME);
  if ((scheme != "http" && scheme != "https") || url.find_first_of("?#") != std::string::npos) {
    throw ConfigError("is not the address of a server; write one like http://localhost:5000");
  }
  curl_url_set(parts.get(), CURLUPART_USER, nullptr, 0);
  curl_url_set(parts.get(), CURLUPART_PASSWORD, nullptr, 0);
  return part_of(parts, CURLUPART_URL);
}

}  // namespace composer::detail
