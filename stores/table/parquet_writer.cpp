#include <exception>
#include <utility>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/interfaces.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <composer/base/error.h>
#include <composer/stores/table/arrow_status.h>
#include <composer/stores/table/formats.h>

namespace composer::detail {
namespace {

/// Arrow's view of an Output. Arrow also writes from destructors, so this never throws.
class Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(std::unique_ptr<Output> file) : file_(std::move(file)) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t count) override {
    try {
      if (!failure_) file_->write({static_cast<const char*>(data), static_cast<size_t>(count)});
    } catch (...) {
      failure_ = std::current_exception();
    }
    position_ += count;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  void throw_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }
  void finish() {
    throw_failure();
    file_->finish();
  }

 private:
  std::unique_ptr<Output> file_;
  int64_t position_ = 0;
  std::exception_ptr failure_;
};

std::shared_ptr<arrow::DataType> arrow_type(const ParquetColumn& column) {
  if (column.is_list) return arrow::fixed_size_list(arrow::float32(), column.list_length);
  if (column.type == ValueType::text) return arrow::utf8();
  if (column.type == ValueType::bytes) return arrow::binary();
  return column.type == ValueType::uint64 ? arrow::uint64() : arrow::int64();
}

template <class Builder, class Value>
std::shared_ptr<arrow::Array> build(const std::vector<Value>& cells, const ColumnValues& values) {
  Builder builder;
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    check(values.is_null(i) ? builder.AppendNull() : builder.Append(cells[i]));
  }
  return value_of(builder.Finish());
}

std::shared_ptr<arrow::Array> array_of(const ParquetColumn& column, const ColumnValues& values) {
  if (column.is_list) {
    const auto numbers = std::make_shared<arrow::FloatArray>(values.numbers.size(),
                                                             arrow::Buffer::Wrap(values.numbers));
    return value_of(arrow::FixedSizeListArray::FromArrays(numbers, arrow_type(column)));
  }
  const auto array = is_hashed(column.type) ? build<arrow::BinaryBuilder>(values.texts, values)
                                            : build<arrow::Int64Builder>(values.ids, values);
  return value_of(array->View(arrow_type(column)));
}

class ArrowParquetWriter final : public ParquetWriter {
 public:
  ArrowParquetWriter(const std::string& location, std::vector<ParquetColumn> columns)
      : name_(display_location(location)),
        columns_(std::move(columns)),
        sink_(std::make_shared<Sink>(store_for(location)->create(location))) {
    arrow::FieldVector fields;
    for (const ParquetColumn& column : columns_) {
      fields.push_back(arrow::field(column.name, arrow_type(column)));
    }
    // Ids and weights hardly repeat, so a dictionary would only take time.
    const auto pages = parquet::WriterProperties::Builder()
                           .compression(parquet::Compression::SNAPPY)
                           ->disable_dictionary()
                           ->enable_page_checksum()
                           ->build();
    checked([&] {
      writer_ = value_of(parquet::arrow::FileWriter::Open(
          *arrow::schema(fields), arrow::system_memory_pool(), sink_, pages,
          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    });
  }

  void write(std::span<const ColumnValues> columns) override {
    checked([&] {
      arrow::ArrayVector arrays;
      for (size_t i = 0; i < columns_.size(); ++i) {
        arrays.push_back(array_of(columns_[i], columns[i]));
      }
      const auto table = arrow::Table::Make(writer_->schema(), arrays);
      check(writer_->WriteTable(*table, table->num_rows()));
    });
    sink_->throw_failure();
  }

  void finish() override {
    checked([&] { check(writer_->Close()); });
    sink_->finish();
  }

 private:
  void checked(const std::function<void()>& work) const try {
    work();
  } catch (const std::exception& cause) {
    throw DataError("cannot write the Parquet file {} ({})", name_, cause.what());
  }

  std::string name_;
  std::vector<ParquetColumn> columns_;
  std::shared_ptr<Sink> sink_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

std::unique_ptr<ParquetWriter> create_parquet_file(const std::string& location,
                                                   std::vector<ParquetColumn> columns) {
  return std::make_unique<ArrowParquetWriter>(location, std::move(columns));
}

}  // namespace composer::detail
