#include <limits>
#include <map>
#include <new>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>

#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>
#include <composer/stores/table/cells.h>
#include <composer/stores/table/formats.h>

namespace composer::detail {
namespace {

class ParquetFile : public TableFile {
 public:
  ParquetFile(std::string name, std::string bytes) : name_(std::move(name)) {
    const auto source =
        std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
    const auto reader = value_of(parquet::arrow::OpenFile(source, arrow::default_memory_pool()));
    table_ = value_of(reader->ReadTable());
    for (const std::string& column : table_->ColumnNames()) names_.emplace_back(unpadded(column));
  }

  const std::vector<std::string>& names() const override { return names_; }
  int64_t rows() const override { return table_->num_rows(); }

  std::vector<double> numbers(size_t column) const override {
    std::vector<double> values(rows(), std::numeric_limits<double>::quiet_NaN());
    const arrow::Type::type type = table_->field(column)->type()->id();
    if (arrow::is_numeric(type) || type == arrow::Type::BOOL) {
      const auto stored = cast<arrow::DoubleArray>(column, arrow::float64());
      for (int64_t row = 0; row < rows(); ++row) {
        if (stored->IsValid(row)) values[row] = stored->Value(row);
      }
      return values;
    }
    for (int64_t row = 0; row < rows(); ++row) {
      // Text that is not a plain number could be in any locale.
      const std::string cell = text(column, row);
      if (cell.find(',') == std::string::npos) values[row] = cell_number(cell, DecimalMark::point);
    }
    return values;
  }

  std::string text(size_t column, int64_t row) const override {
    auto& cells = texts_[column];
    if (!cells) cells = cast<arrow::LargeStringArray>(column, arrow::large_utf8());
    return std::string(cells->IsValid(row) ? unpadded(cells->GetView(row)) : "");
  }

  std::string place(size_t column, int64_t row) const override {
    return fmt::format("{}, row {}, column {}", name_, row + 1, quote(names_[column]));
  }

 private:
  template <class T>
  T value_of(arrow::Result<T> result) const {
    if (result.ok()) return std::move(result).ValueUnsafe();
    if (result.status().IsOutOfMemory()) throw std::bad_alloc();
    throw DataError("cannot read the Parquet file {} ({}); replace it with a good copy", name_,
                    result.status().message());
  }

  template <class Array>
  std::shared_ptr<Array> cast(size_t column, const std::shared_ptr<arrow::DataType>& type) const {
    const auto stored = table_->column(column);
    // Unsafe lets integers above 2^53 round.
    const auto result = arrow::compute::Cast(stored, arrow::compute::CastOptions::Unsafe(type));
    if (!result.ok()) {
      throw DataError("{}: column {} holds {}, not numbers or text; leave it out, or split it up",
                      name_, quote(names_[column]), stored->type()->ToString());
    }
    return std::static_pointer_cast<Array>(
        value_of(arrow::Concatenate(result->chunked_array()->chunks())));
  }

  std::string name_;
  std::shared_ptr<arrow::Table> table_;
  std::vector<std::string> names_;
  mutable std::map<size_t, std::shared_ptr<arrow::LargeStringArray>> texts_;
};

}  // namespace

std::unique_ptr<TableFile> read_parquet(const std::string& name, std::string bytes) {
  return std::make_unique<ParquetFile>(name, std::move(bytes));
}

}  // namespace composer::detail
