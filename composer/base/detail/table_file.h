// A table of named columns, as the `table_reader` component delivers it from CSV or Parquet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/decimal_mark.h>
#include <composer/base/export.h>

namespace composer::detail {

/// How a text file is written. What is not set is found from the file.
struct CsvDialect {
  std::optional<char> delimiter;
  std::optional<DecimalMark> decimal;
  /// Names that tell the header from any titles above it.
  std::vector<std::string> expected_names;
};

/// Every failure is a DataError that names the file.
class COMPOSER_API TableFile {
 public:
  virtual ~TableFile() = default;

  /// In the file's order. A name may be empty or repeated.
  virtual const std::vector<std::string>& names() const = 0;
  virtual int64_t rows() const = 0;
  /// One value for each row: NaN where the cell holds no number, and 1 or 0 for true or false.
  virtual std::vector<double> numbers(size_t column) const = 0;
  /// Without padding. Empty if the cell is.
  virtual std::string text(size_t column, int64_t row) const = 0;
  /// For messages: `data.csv, line 7, column 'age'`.
  virtual std::string place(size_t column, int64_t row) const = 0;
};

/// Tells the format from the bytes. `name` is for messages.
using TableReader = std::unique_ptr<TableFile> (*)(const std::string& name, std::string bytes,
                                                   const CsvDialect& dialect);

}  // namespace composer::detail
