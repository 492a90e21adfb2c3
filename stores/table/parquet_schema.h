#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include <parquet/metadata.h>

#include <composer/base/detail/parquet.h>
#include <composer/stores/table/partitions.h>

namespace composer::detail {

/// A column, and where its values come from: a leaf of the file's schema, or a folder's name.
struct ColumnSource {
  ParquetColumn column;
  /// Of one value.
  std::shared_ptr<arrow::DataType> type;
  int leaf = -1;
  /// As in ColumnChunk.
  int16_t element_level = 0;
  std::optional<Partition> partition;
};

/// A list of structs, or a map, gives a column of lists for each member.
std::vector<ColumnSource> column_sources(const parquet::FileMetaData& footer,
                                         const std::filesystem::path& file);

}  // namespace composer::detail
