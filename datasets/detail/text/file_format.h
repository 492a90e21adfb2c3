#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace composer::detail {

enum class FileFormat : uint8_t {
  text,
  json_lines,
  tsv,
  parquet,
  arrow_file,
  arrow_stream,
  tokens
};

/// What the name's ending says, before any `.gz`.
std::optional<FileFormat> format_by_name(const std::filesystem::path& path);

/// By the first bytes, or else by the name, or else text. Throws DataError for CSV and archives.
FileFormat format_of(const std::filesystem::path& path);

}  // namespace composer::detail
