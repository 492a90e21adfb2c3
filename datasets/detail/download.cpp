#include <composer/datasets/detail/download.h>

#include <array>
#include <span>
#include <utility>

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/stores/download/download.h>

namespace composer::detail {
namespace {

std::string download(const std::string& url, int64_t max_bytes, std::chrono::seconds patience) {
  std::string bytes;
  const auto receive = [&](std::string_view piece, int64_t /*total*/) {
    if (std::cmp_greater(bytes.size() + piece.size(), max_bytes)) {
      throw DataError("cannot download {}: it is larger than the limit of {}", url,
                      ByteSize{max_bytes}.to_string());
    }
    bytes += piece;
  };
  const std::string failure = perform({url, receive, patience}).failure;
  if (!failure.empty()) throw DataError("cannot download {}: {}", url, failure);
  return bytes;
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
