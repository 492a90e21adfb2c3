// A file of records that is read once, from start to end, in memory that its size does not decide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

/// Null, text or token ids. A number is given as text.
using Cell = std::variant<std::monostate, std::string, std::vector<int64_t>>;

/// Every failure is a DataError that names the file.
class COMPOSER_API RecordFile {
 public:
  virtual ~RecordFile() = default;

  /// The columns. One within another is called `outer.inner`.
  virtual const std::vector<std::string>& names() const = 0;
  /// Chooses the columns that `next` gives. Called once, before it.
  virtual void select(std::vector<size_t> columns) = 0;
  /// Fills one cell for each chosen column, or returns false at the end.
  virtual bool next(std::vector<Cell>& cells) = 0;

  /// Of the last record, for messages: `train.jsonl, line 7`.
  virtual std::string place() const = 0;
  /// About how many of the file's bytes have been read.
  virtual int64_t position() const = 0;
};

enum class ColumnarFormat : uint8_t { parquet, arrow_file, arrow_stream };

using ColumnarReader = std::unique_ptr<RecordFile> (*)(const std::filesystem::path& path,
                                                       ColumnarFormat format);

}  // namespace composer::detail
