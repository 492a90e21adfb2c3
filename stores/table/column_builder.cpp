#include <composer/stores/table/column_builder.h>

#include <cmath>
#include <limits>
#include <utility>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>

#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>
#include <composer/stores/table/arrow_status.h>

namespace composer::detail {
namespace {

/// The least integer that may stand for its neighbour too.
double first_inexact(arrow::Type::type type) {
  if (type == arrow::Type::HALF_FLOAT) return 0x1p11;
  return type == arrow::Type::FLOAT ? 0x1p24 : 0x1p53;
}

}  // namespace

ValueType value_type(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (id == arrow::Type::NA) return ValueType::null;
  if (id == arrow::Type::UINT64) return ValueType::uint64;
  if (arrow::is_integer(id) || id == arrow::Type::BOOL) return ValueType::integer;
  if (arrow::is_floating(id)) return ValueType::real;
  if (arrow::is_decimal(id)) {
    // Spark has no unsigned integers, and keeps those of 64 bits in 20 digits.
    constexpr int unsigned_digits = 20;
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    if (decimal.precision() > arrow::Decimal128Type::kMaxPrecision) return ValueType::other;
    if (decimal.scale() != 0) return ValueType::real;
    return decimal.precision() == unsigned_digits ? ValueType::uint64 : ValueType::integer;
  }
  if (arrow::is_string(id) || id == arrow::Type::STRING_VIEW) return ValueType::text;
  const bool is_bytes = arrow::is_binary(id) || id == arrow::Type::BINARY_VIEW ||
                        id == arrow::Type::FIXED_SIZE_BINARY;
  return is_bytes ? ValueType::bytes : ValueType::other;
}

ColumnBuilder::ColumnBuilder(const arrow::DataType& type, ReadAs as, Place place)
    : stored_(&type), type_(value_type(type)), as_(as), place_(std::move(place)) {
  if (arrow::is_decimal(type.id())) scale_ = static_cast<const arrow::DecimalType&>(type).scale();
}

void ColumnBuilder::add_null() {
  if (as_ == ReadAs::numbers) {
    values_.numbers.push_back(std::numeric_limits<float>::quiet_NaN());
  } else {
    values_.ids.push_back(0);
    values_.nulls.resize(count_);
    values_.nulls.push_back(true);
    if (as_ == ReadAs::ids_and_texts && is_hashed(type_)) values_.texts.emplace_back();
  }
  ++count_;
}

void ColumnBuilder::add(int32_t value) {
  const bool is_unsigned = stored_->id() == arrow::Type::UINT32;
  add(is_unsigned ? int64_t{static_cast<uint32_t>(value)} : int64_t{value});
}

void ColumnBuilder::add(int64_t value) {
  if (scale_ != 0) {
    add(arrow::Decimal128(value).ToDouble(scale_));
  } else if (as_ == ReadAs::numbers && type_ == ValueType::uint64) {
    add(static_cast<double>(static_cast<uint64_t>(value)));
  } else {
    add_integer(value);
  }
}

void ColumnBuilder::add(double value) {
  if (as_ == ReadAs::numbers) {
    values_.numbers.push_back(static_cast<float>(value));
    ++count_;
    return;
  }
  // pandas turns a column of integers into one of floats as soon as a value is missing.
  if (std::isnan(value)) {
    add_null();
    return;
  }
  if (value != std::trunc(value) || std::isinf(value)) {
    throw DataError("{}: {} is no id; ids are integers or text", place(), value);
  }
  if (std::abs(value) >= first_inexact(stored_->id())) {
    throw DataError(
        "{}: the id {:.0f} is stored as a {}, which may have rounded it; store the column as "
        "integers (Int64 in pandas)",
        place(), value, stored_->ToString());
  }
  add_integer(static_cast<int64_t>(value));
}

void ColumnBuilder::add(std::string_view bytes) {
  if (is_hashed(type_)) {
    if (as_ == ReadAs::ids_and_texts) values_.texts.emplace_back(bytes);
    add_integer(id_of_text(bytes));
  } else if (stored_->id() == arrow::Type::HALF_FLOAT) {
    add(arrow::util::Float16::FromLittleEndian(reinterpret_cast<const uint8_t*>(bytes.data()))
            .ToDouble());
  } else {
    add_decimal(bytes);
  }
}

ColumnValues ColumnBuilder::finish() && {
  if (!values_.offsets.empty()) values_.offsets.push_back(count_);
  if (!values_.nulls.empty()) values_.nulls.resize(count_);
  return std::move(values_);
}

void ColumnBuilder::add_integer(int64_t value) {
  if (as_ == ReadAs::numbers) {
    values_.numbers.push_back(static_cast<float>(value));
  } else {
    values_.ids.push_back(value);
  }
  ++count_;
}

void ColumnBuilder::add_decimal(std::string_view big_endian) {
  const arrow::Decimal128 decimal = value_of(arrow::Decimal128::FromBigEndian(
      reinterpret_cast<const uint8_t*>(big_endian.data()), big_endian.size()));
  const auto id = static_cast<int64_t>(decimal.low_bits());
  if (scale_ != 0 || as_ == ReadAs::numbers) {
    add(decimal.ToDouble(scale_));
  } else if (decimal.high_bits() == 0 || decimal == arrow::Decimal128(id)) {
    add_integer(id);
  } else {
    throw DataError("{}: the id {} has more than 64 bits; store the column as text", place(),
                    decimal.ToIntegerString());
  }
}

std::string ColumnBuilder::place() const {
  return place_(values_.offsets.empty() ? count_ : std::ssize(values_.offsets) - 1);
}

}  // namespace composer::detail
