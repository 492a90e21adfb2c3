#pragma once

#include <memory>
#include <string>

#include <composer/base/detail/parquet.h>
#include <composer/base/detail/record_file.h>
#include <composer/base/detail/table_file.h>

namespace composer::detail {

std::unique_ptr<TableFile> read_csv(const std::string& name, std::string bytes,
                                    const CsvDialect& dialect);
std::unique_ptr<TableFile> read_parquet(const std::string& name, std::string bytes);
std::unique_ptr<RecordFile> open_columnar(const std::filesystem::path& path, ColumnarFormat format);
std::unique_ptr<ParquetReader> read_parquet_footer(const std::filesystem::path& file);
std::unique_ptr<ParquetWriter> create_parquet_file(const std::string& location,
                                                   std::vector<ParquetColumn> columns);

}  // namespace composer::detail
