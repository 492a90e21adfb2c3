#include <composer/datasets/detail/text/file_format.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <system_error>

#include <composer/base/detail/store.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/token_format.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using enum FileFormat;

std::string ending_of(const fs::path& path) {
  const fs::path name = to_lower(path.filename().string());
  return name.extension() == ".gz" ? name.stem().extension() : name.extension();
}

/// Nothing of a pipe, which could not be read again.
std::string first_bytes(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return {};
  const auto file = open_file(path);
  return file->read_text(0, std::min<int64_t>(file->size(), 8));
}

}  // namespace

std::optional<FileFormat> format_by_name(const fs::path& path) {
  static const std::map<std::string, FileFormat> formats{{".txt", text},
                                                         {".text", text},
                                                         {".raw", text},
                                                         {".json", json_lines},
                                                         {".jsonl", json_lines},
                                                         {".ndjson", json_lines},
                                                         {".tsv", tsv},
                                                         {".tab", tsv},
                                                         {".parquet", parquet},
                                                         {".arrow", arrow_file},
                                                         {".feather", arrow_file},
                                                         {".arrows", arrow_stream},
                                                         {".tokens", tokens}};
  const auto found = formats.find(ending_of(path));
  return found == formats.end() ? std::nullopt : std::optional(found->second);
}

FileFormat format_of(const fs::path& path) {
  const std::string start = first_bytes(path);
  const auto named = format_by_name(path);
  if (std::ranges::equal(start, TokenFileHeader().magic)) return tokens;
  if (start.starts_with("PAR1\x15")) return parquet;
  if (start.starts_with("ARROW1\0"sv)) return arrow_file;
  if (start.starts_with("\xff\xff\xff\xff")) return arrow_stream;
  for (const auto magic : {"PK\3\4"sv, "\x28\xb5\x2f\xfd"sv, "\xfd\x37zXZ"sv, "BZh91AY&"sv}) {
    if (start.starts_with(magic)) {
      throw DataError("{} is packed by zip, zstd, xz or bzip2; unpack it, since only gzip is read",
                      path.string());
    }
  }
  if (ending_of(path) == ".csv") {
    throw DataError("{} is CSV, which is not read as text; save it as JSON Lines, TSV or Parquet",
                    path.string());
  }
  // WikiText calls its plain text `.tokens`.
  return named == tokens ? text : named.value_or(text);
}

}  // namespace composer::detail
