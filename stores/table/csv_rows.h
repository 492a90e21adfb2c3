#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/detail/table_file.h>

namespace composer::detail {

struct CsvRow {
  /// Where the row starts, from 1.
  int64_t line = 0;
  /// Unquoted and unpadded.
  std::vector<std::string> cells;

  /// Up to the last cell that is not empty.
  size_t width() const;
};

/// The rows of a decoded text. They go through Arrow's parser one at a time, since its table reader
/// takes no rows of differing lengths and does not say on which line a row is.
class CsvRows {
 public:
  CsvRows(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  /// Moves to the next row that is not empty. False at the end, or at a quote that never closes.
  bool next();
  const CsvRow& row() const { return row_; }
  char delimiter() const { return delimiter_; }
  /// After `next` has failed: whether it met the end. If not, `row().line` has the quote.
  bool finished() const { return rest_.empty(); }

 private:
  bool parse_row();

  std::string_view rest_;
  char delimiter_;
  int64_t lines_read_ = 0;
  CsvRow row_;
};

/// The rows of the text, cut at its delimiter and standing at its header.
CsvRows find_header(const std::string& name, std::string_view text, const CsvDialect& dialect);

}  // namespace composer::detail
