#pragma once

#include <memory>
#include <string>

#include <composer/base/table_file.h>

namespace composer::detail {

std::unique_ptr<TableFile> read_csv(const std::string& name, std::string bytes,
                                    const CsvDialect& dialect);
std::unique_ptr<TableFile> read_parquet(const std::string& name, std::string bytes);

}  // namespace composer::detail
