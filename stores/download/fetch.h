// What the sources of trained weights share.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/stores/download/download.h>

namespace composer::detail {

/// What `fetch` gets is held in memory until it is checked.
inline constexpr int64_t max_weights_download_bytes = int64_t{1} << 30;

struct FetchOptions {
  /// How long the server may be silent.
  std::chrono::seconds patience{30};
  std::string bearer_token;
};

struct Fetched {
  std::string bytes;
  /// Why they did not arrive, with the address, or nothing.
  std::string failure;
  long status = 0;
};

/// Hands the body over as it arrives. A failure in the result has the address.
DownloadResult fetch_pieces(const std::string& url, const decltype(Download::receive)& receive,
                            const FetchOptions& options);

COMPOSER_API Fetched fetch(const std::string& url, const FetchOptions& options = {});

/// Unset if the environment variable is missing or blank.
COMPOSER_API std::optional<std::string> variable(const char* name);

/// The folder that the environment variable names, or else `fallback`.
COMPOSER_API std::filesystem::path folder_from(const char* name,
                                               const std::filesystem::path& fallback);

/// False also if that cannot be told.
COMPOSER_API bool is_file(const std::filesystem::path& path);

}  // namespace composer::detail
