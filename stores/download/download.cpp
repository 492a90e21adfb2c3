#include <composer/stores/download/download.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>

#include <curl/curl.h>
#include <fmt/format.h>

#include <composer/base/detail/text.h>

namespace composer::detail {
namespace {

struct Transfer {
  const Download& download;
  CURL* curl;
  std::exception_ptr failure;
};

/// Any result but `count` stops the transfer.
size_t pass_on(char* data, size_t /*one*/, size_t count, void* destination) noexcept {
  auto& transfer = *static_cast<Transfer*>(destination);
  curl_off_t total = -1;
  curl_easy_getinfo(transfer.curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
  try {
    transfer.download.receive({data, count}, total);
    return count;
  } catch (...) {
    transfer.failure = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

bool is_loopback(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parts.get(), CURLUPART_HOST, &text, 0) != CURLUE_OK) {
    return false;
  }
  const std::string host = to_lower(text);
  curl_free(text);
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

void set_up_request(CURL* curl, const std::string& url, std::chrono::seconds patience) {
  const auto seconds = static_cast<long>(patience.count());
  const bool is_secure = to_lower(url).starts_with("https:");
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, is_secure ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "composer");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  // A proxy would reach its own loopback interface, not ours.
  if (is_loopback(url)) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  // The curl program reads these, and the library does not. The last one wins.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const char* file = std::getenv(variable);
    if (file != nullptr && *file != '\0') curl_easy_setopt(curl, CURLOPT_CAINFO, file);
  }
}

std::string text_of(CURL* curl, CURLINFO info) {
  const char* text = nullptr;
  curl_easy_getinfo(curl, info, &text);
  return text == nullptr ? "" : text;
}

}  // namespace

DownloadResult perform(const Download& download) {
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) return {.failure = "libcurl does not start"};
  Transfer transfer{download, curl.get()};
  set_up_request(curl.get(), download.url, download.patience);
  if (!download.bearer_token.empty()) {
    curl_easy_setopt(curl.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl.get(), CURLOPT_XOAUTH2_BEARER, download.bearer_token.c_str());
  }
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, &pass_on);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &transfer);

  const CURLcode code = curl_easy_perform(curl.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  DownloadResult result{.url = text_of(curl.get(), CURLINFO_EFFECTIVE_URL),
                        .content_type = text_of(curl.get(), CURLINFO_CONTENT_TYPE)};
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &result.status);
  if (code == CURLE_UNSUPPORTED_PROTOCOL && result.status / 100 == 3) {
    result.failure = "it redirects to an address that is not HTTPS";
  } else if (code != CURLE_OK) {
    result.failure = reason[0] != '\0' ? reason.data() : curl_easy_strerror(code);
  } else if (result.status != 200) {
    result.failure = fmt::format("the server answers {}, not 200", result.status);
  }
  if (code == CURLE_PEER_FAILED_VERIFICATION) {
    result.failure += "; to trust an authority of your own, name its file in SSL_CERT_FILE";
  }
  return result;
}

}  // namespace composer::detail
