#include <composer/stores/download/fetch.h>

#include <cstdlib>
#include <string_view>
#include <system_error>
#include <utility>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {

DownloadResult fetch_pieces(const std::string& url, const decltype(Download::receive)& receive,
                            const FetchOptions& options) {
  DownloadResult result = perform({url, receive, options.patience, options.bearer_token});
  // A proxy's login page would otherwise stay in the cache.
  if (result.failure.empty() && result.content_type.starts_with("text/html")) {
    result.failure = "the server answers with a web page";
  }
  if (!result.failure.empty()) {
    result.failure = fmt::format("cannot download {}: {}", display_location(url), result.failure);
  }
  return result;
}

Fetched fetch(const std::string& url, const FetchOptions& options) {
  Fetched fetched;
  const auto receive = [&](std::string_view piece, int64_t total) {
    if (total > max_weights_download_bytes ||
        std::cmp_greater(fetched.bytes.size() + piece.size(), max_weights_download_bytes)) {
      throw DataError(
          "cannot download {}: it is larger than the limit of {}; download it, and give its path",
          display_location(url), ByteSize{max_weights_download_bytes}.to_string());
    }
    fetched.bytes += piece;
  };
  const DownloadResult result = fetch_pieces(url, receive, options);
  fetched.failure = result.failure;
  fetched.status = result.status;
  return fetched;
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || trim(value).empty()) return std::nullopt;
  return std::string(trim(value));
}

std::filesystem::path folder_from(const char* name, const std::filesystem::path& fallback) {
  const auto value = variable(name);
  return value ? expand_home(*value) : fallback;
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

}  // namespace composer::detail
