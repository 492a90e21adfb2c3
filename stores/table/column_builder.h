#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include <composer/base/detail/parquet.h>

namespace composer::detail {

/// Takes a type that is no dictionary or extension.
ValueType value_type(const arrow::DataType& type);

/// Turns a column's values, as Parquet stores them, into ids or numbers.
class ColumnBuilder {
 public:
  /// Names a row, counted from the first that is added.
  using Place = std::function<std::string(int64_t row)>;

  /// `type` says what the stored values mean, and suits `as`.
  ColumnBuilder(const arrow::DataType& type, ReadAs as, Place place);

  /// For each row of a column of lists, before its values.
  void start_list() { values_.offsets.push_back(count_); }
  void add_null();
  /// These throw DataError for a number that is to be an id, and cannot.
  void add(bool value) { add_integer(value ? 1 : 0); }
  void add(int32_t value);
  void add(int64_t value);
  void add(double value);
  void add(std::string_view bytes);

  ColumnValues finish() &&;

 private:
  void add_integer(int64_t value);
  void add_decimal(std::string_view big_endian);
  std::string place() const;

  const arrow::DataType* stored_;
  ValueType type_;
  ReadAs as_;
  Place place_;
  /// Of a decimal: the digits after its point.
  int scale_ = 0;
  int64_t count_ = 0;
  ColumnValues values_;
};

}  // namespace composer::detail
