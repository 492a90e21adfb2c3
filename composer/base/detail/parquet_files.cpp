#include <composer/base/detail/parquet_files.h>

#include <utility>

#include <composer/base/detail/find_files.h>
#include <composer/base/error.h>

namespace composer::detail {

namespace fs = std::filesystem;

std::vector<fs::path> find_parquet_files(const fs::path& path) {
  if (is_url(path.string())) {
    throw ConfigError("{} is a URL, but Parquet files are read from disk; copy them there",
                      display_location(path.string()));
  }
  std::vector<fs::path> files = find_files(path, is_parquet_file);
  if (files.empty()) {
    throw DataError("there is no Parquet file at {}; give one, or a folder or a pattern of them",
                    path.string());
  }
  return files;
}

ParquetReaders open_parquet_files(std::span<const fs::path> files) {
  ParquetReaders readers;
  for (const fs::path& file : files) {
    if (open_file(file)->size() == 0) continue;
    auto reader = open_parquet_file(file);
    if (reader->rows() > 0) readers.push_back(std::move(reader));
  }
  return readers;
}

}  // namespace composer::detail
