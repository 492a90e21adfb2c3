#include <composer/base/detail/parquet.h>

#include <algorithm>
#include <array>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/detail/parquet_files.h>
#include <composer/base/detail/table_component.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {

namespace fs = std::filesystem;

namespace {

bool starts_as_parquet(const fs::path& path) {
  constexpr std::string_view magic = "PAR1";
  const auto file = open_file(path);
  return file->size() >= std::ssize(magic) && file->read_text(0, magic.size()) == magic;
}

}  // namespace

bool is_parquet_file(const fs::path& path) {
  constexpr std::array<std::string_view, 3> extensions{".parquet", ".parq", ".pq"};
  if (path.extension() == draft_suffix) return false;
  if (std::ranges::count(extensions, to_lower(path.extension().string())) > 0) return true;
  // Hive's files have no extension.
  return starts_as_parquet(path);
}

std::unique_ptr<ParquetReader> open_parquet_file(const fs::path& path) {
  // This also refuses a pipe, on which Arrow would wait for ever.
  if (!starts_as_parquet(path)) {
    throw DataError(
        "{} is not a Parquet file, or is encrypted; convert it, as with pandas' to_parquet",
        path.string());
  }
  return table_component().parquet.open(path);
}

ParquetReaders open_parquet(const fs::path& path) {
  ParquetReaders readers = open_parquet_files(find_parquet_files(path));
  if (readers.empty()) throw DataError("{} has no rows; check how it was made", path.string());
  return readers;
}

std::unique_ptr<ParquetWriter> create_parquet(const std::string& location,
                                              std::vector<ParquetColumn> columns) {
  return table_component().parquet.create(location, std::move(columns));
}

}  // namespace composer::detail
