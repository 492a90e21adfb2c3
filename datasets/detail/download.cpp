#include <composer/datasets/detail/download.h>

#include <array>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include <curl/curl.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/base/text.h>

namespace composer::detail {
namespace {

struct Body {
  std::string bytes;
  int64_t max_bytes = 0;
  bool too_large = false;
};

/// Any result but `count` stops the transfer.
size_t append_to_body(char* data, size_t /*one*/, size_t count, void* destination) noexcept {
  auto& body = *static_cast<Body*>(destination);
  body.too_large = std::cmp_greater(body.bytes.size() + count, body.max_bytes);
  if (body.too_large) return 0;
  try {
    body.bytes.append(data, count);
    return count;
  } catch (const std::bad_alloc&) {
    return 0;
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
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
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
}

std::string download(const std::string& url, int64_t max_bytes, std::chrono::seconds patience) {
  Body body{.max_bytes = max_bytes};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw DataError("cannot download {}: libcurl does not start", url);
  set_up_request(curl.get(), url, patience);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, &append_to_body);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);

  const CURLcode status = curl_easy_perform(curl.get());
  if (status == CURLE_OK) return std::move(body.bytes);
  if (body.too_large) {
    throw DataError("cannot download {}: it is larger than the limit of {}", url,
                    ByteSize{max_bytes}.to_string());
  }
  throw DataError("cannot download {}: {}", url,
                  reason[0] != '\0' ? reason.data() : curl_easy_strerror(status));
}

}  // namespace

std::string download_checked(const std::string& url, std::string_view md5, int64_t max_bytes,
                             std::chrono::seconds patience) {
  std::string bytes = download(url, max_bytes, patience);
  if (const std::string found = md5_of(bytes); found != md5) {
    throw DataError("cannot download {}: its MD5 checksum is {}, not the published {}", url, found,
                    md5);
  }
  return bytes;
}

std::string md5_of(std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, EVP_md5(), nullptr) != 1) {
    throw DataError("cannot check a download, since this OpenSSL offers no MD5");
  }
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(size), ""));
}

}  // namespace composer::detail
