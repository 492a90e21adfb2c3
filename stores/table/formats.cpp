#include <composer/stores/table/formats.h>

#include <utility>

#include <composer/base/detail/component.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

std::unique_ptr<TableFile> read_table(const std::string& name, std::string bytes,
                                      const CsvDialect& dialect) {
  if (bytes.starts_with("PAR1") && bytes.find('\0') != std::string::npos) {
    return read_parquet(name, std::move(bytes));
  }
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw DataError("{} is a workbook or a zip archive; save the sheet as CSV, or unzip it", name);
  }
  return read_csv(name, std::move(bytes), dialect);
}

void add_table_reader(Extensions& extensions) {
  extensions.table_reader = read_table;
  extensions.columnar_reader = open_columnar;
  extensions.parquet = {read_parquet_footer, create_parquet_file};
}

}  // namespace
}  // namespace composer::detail

COMPOSER_COMPONENT(composer::detail::add_table_reader)
