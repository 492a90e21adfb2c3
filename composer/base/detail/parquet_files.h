// The two steps of `open_parquet`, for callers that gather files from several places.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include <composer/base/detail/parquet.h>
#include <composer/base/export.h>

namespace composer::detail {

/// Takes a file, a folder or a pattern. Throws if it is a URL, or if there are none.
COMPOSER_API std::vector<std::filesystem::path> find_parquet_files(
    const std::filesystem::path& path);

/// Leaves out those without rows or bytes, which writers leave for empty partitions.
COMPOSER_API ParquetReaders open_parquet_files(std::span<const std::filesystem::path> files);

}  // namespace composer::detail
