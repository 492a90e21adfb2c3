#include <composer/base/parquet.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <glob.h>

#include <composer/base/detail/table_component.h>
#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/base/text.h>

namespace composer {
namespace {

namespace fs = std::filesystem;

/// Of folders, which also ends a circle of links.
constexpr int max_depth = 16;

/// Spark and Hive keep their own records in `_SUCCESS`, `_temporary`, `.part-0.crc` and the like.
bool is_passed_over(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('_') || name.starts_with('.');
}

void add_files(const fs::path& path, int depth, std::set<fs::path>& files) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    if (is_parquet_file(path)) files.insert(path);
    return;
  }
  if (depth == max_depth) {
    throw DataError("{} is more than {} folders deep; look for a link to a folder above it",
                    path.string(), max_depth);
  }
  for (const std::string& name : store_for(path)->list(path)) {
    if (!is_passed_over(name)) add_files(path / name, depth + 1, files);
  }
}

std::set<fs::path> files_at(const fs::path& path) {
  std::set<fs::path> files;
  if (std::error_code ignored; fs::exists(path, ignored)) {
    if (!fs::is_directory(path, ignored)) return {path};
    add_files(path, 0, files);
    return files;
  }
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release(&found, ::globfree);
  if (::glob(path.c_str(), GLOB_BRACE, nullptr, &found) != 0) {
    throw DataError("there is nothing at {}; give a Parquet file, a folder or a pattern of them",
                    path.string());
  }
  for (const char* match : std::span(found.gl_pathv, found.gl_pathc)) {
    if (!is_passed_over(match)) add_files(match, 0, files);
  }
  return files;
}

}  // namespace

bool is_parquet_file(const fs::path& path) {
  constexpr std::string_view magic = "PAR1";
  constexpr std::array<std::string_view, 3> extensions{".parquet", ".parq", ".pq"};
  const auto file = open_file(path);
  // Hadoop leaves files without a byte for empty partitions, and Hive's have no extension.
  if (file->size() == 0 || path.extension() == draft_suffix) return false;
  return std::ranges::count(extensions, to_lower(path.extension().string())) > 0 ||
         (file->size() >= std::ssize(magic) && file->read_text(0, magic.size()) == magic);
}

std::unique_ptr<ParquetReader> open_parquet_file(const fs::path& path) {
  // Arrow would wait for ever on a pipe.
  open_file(path);
  return detail::table_component().parquet.open(path);
}

ParquetReaders open_parquet(const fs::path& path) {
  if (is_url(path.string())) {
    throw ConfigError("{} is a URL, but Parquet files are read from disk; copy them there",
                      display_location(path.string()));
  }
  const std::set<fs::path> files = files_at(expand_home(path.string()));
  if (files.empty()) throw DataError("{} has no Parquet files; check the path", path.string());
  ParquetReaders readers;
  for (const fs::path& file : files) {
    auto reader = open_parquet_file(file);
    if (reader->rows() > 0) readers.push_back(std::move(reader));
  }
  if (readers.empty()) throw DataError("{} has no rows; check how it was made", path.string());
  return readers;
}

std::unique_ptr<ParquetWriter> create_parquet(const std::string& location,
                                              std::vector<ParquetColumn> columns) {
  return detail::table_component().parquet.create(location, std::move(columns));
}

}  // namespace composer
