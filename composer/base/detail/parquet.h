// Parquet files, column by column, as the `table_reader` component reads and writes them. Every
// failure is a DataError that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <composer/base/detail/store.h>
#include <composer/base/export.h>
#include <composer/base/share.h>

namespace composer::detail {

/// What a column or its lists hold. True and false are integers; `uint64` has all 64 bits.
enum class ValueType : uint8_t { null, integer, uint64, real, text, bytes, other };

constexpr bool is_hashed(ValueType type) {
  return type == ValueType::text || type == ValueType::bytes;
}

struct ParquetColumn {
  /// One within another is called `outer.inner`.
  std::string name;
  ValueType type = ValueType::integer;
  bool is_list = false;
  /// Of every list, if the file says so. Otherwise 0.
  int64_t list_length = 0;
};

/// An id is an integer's 64 bits, a real number that is exactly whole, or the hash of a text.
enum class ReadAs : uint8_t { ids, ids_and_texts, numbers };

struct ColumnChoice {
  std::string name;
  ReadAs as = ReadAs::ids;
};

/// The values of consecutive rows of one column.
struct ColumnValues {
  /// Where each row's list starts, then where the last ends. A null list is empty. Without offsets,
  /// each row has one value.
  std::vector<int64_t> offsets;
  std::vector<int64_t> ids;
  /// One for each id, if they are hashes and their texts were asked for.
  std::vector<std::string> texts;
  /// Which ids are null or NaN. Empty if none is.
  std::vector<bool> nulls;
  /// NaN stands for null.
  std::vector<float> numbers;

  int64_t start(int64_t row) const { return offsets.empty() ? row : offsets[row]; }
  int64_t length(int64_t row) const { return start(row + 1) - start(row); }
  bool is_null(int64_t value) const { return !nulls.empty() && nulls[value]; }
};

/// Holds a file's footer, and no descriptor. Any thread may use it.
class COMPOSER_API ParquetReader {
 public:
  virtual ~ParquetReader() = default;

  virtual const std::string& name() const = 0;
  virtual int64_t rows() const = 0;
  /// The columns are the file's own, and those that folders called `column=value` give it.
  virtual bool contains(const std::string& column) const = 0;
  /// Throws unless the column is there, and can be read as it is chosen.
  virtual const ParquetColumn& column(const ColumnChoice& choice) const = 0;

  /// Cuts the rows into runs in which the chosen columns have about a million values, or a thousand
  /// rows if that is more. Each is a row group, several small ones, or a part of a large one.
  virtual std::vector<Share> runs(std::span<const ColumnChoice> chosen) const = 0;
  virtual std::vector<ColumnValues> read(std::span<const ColumnChoice> chosen, Share run) const = 0;

  /// For messages: `edges.parquet, row 7, column 'lhs'`.
  std::string place(int64_t row, std::string_view column) const {
    return fmt::format("{}, row {}, column '{}'", name(), row + 1, column);
  }
};

/// Writes integers from `ids`, text from `texts`, and lists of one length from `numbers`. The file
/// appears whole at `finish`, or not at all.
class COMPOSER_API ParquetWriter {
 public:
  virtual ~ParquetWriter() = default;

  /// Adds a row group.
  virtual void write(std::span<const ColumnValues> columns) = 0;
  virtual void finish() = 0;
};

using ParquetReaders = std::vector<std::shared_ptr<const ParquetReader>>;

/// Whether a file that is found in a folder is to be read: by its extension or its first bytes.
COMPOSER_API bool is_parquet_file(const std::filesystem::path& path);

COMPOSER_API std::unique_ptr<ParquetReader> open_parquet_file(const std::filesystem::path& path);

/// Opens a file, the Parquet files in and below a folder, or what a shell pattern matches, in the
/// order of their paths. It leaves out those without rows, and throws if none is left.
COMPOSER_API ParquetReaders open_parquet(const std::filesystem::path& path);

COMPOSER_API std::unique_ptr<ParquetWriter> create_parquet(const std::string& location,
                                                           std::vector<ParquetColumn> columns);

/// What the component gives for these two.
struct ParquetFormat {
  std::unique_ptr<ParquetReader> (*open)(const std::filesystem::path& file) = nullptr;
  std::unique_ptr<ParquetWriter> (*create)(const std::string& location,
                                           std::vector<ParquetColumn> columns) = nullptr;
};

}  // namespace composer::detail
