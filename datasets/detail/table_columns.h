#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/detail/table_file.h>

namespace composer {
struct TableDatasetHparams;
}

namespace composer::detail {

/// A table's columns by name. Every failure is a DataError with the place and the fix.
class TableColumns {
 public:
  /// Reads the file. `expected_names` help to find its header.
  TableColumns(const TableDatasetHparams& hparams, std::vector<std::string> expected_names);

  const TableFile& file() const { return *file_; }
  int64_t rows() const { return file_->rows(); }

  bool contains(const std::string& name) const;
  size_t index_of(const std::string& name) const;
  /// In the file's order, and without a data frame's index.
  std::vector<std::string> names_except(const std::vector<std::string>& excluded) const;
  /// Each is finite, also in fp32; or NaN, if it may be missing and is.
  std::vector<double> numbers(const std::string& name, bool may_be_missing = false) const;

  /// Throws if the cell is empty, or says that its value is missing.
  void check_present(size_t column, int64_t row, bool may_be_class = false) const;

 private:
  bool is_missing(size_t column, int64_t row) const;

  std::string name_;
  std::unique_ptr<TableFile> file_;
};

/// The character that a value of the key `delimiter` stands for, if it can be one.
std::optional<char> delimiter_named(std::string_view name);

}  // namespace composer::detail
