// Parquet and Arrow files as records, of which one batch at a time is in memory.
#include <numeric>
#include <set>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>
#include <composer/stores/table/arrow_status.h>
#include <composer/stores/table/formats.h>

namespace composer::detail {
namespace {

using File = std::shared_ptr<arrow::io::ReadableFile>;
using BatchResult = arrow::Result<std::shared_ptr<arrow::RecordBatch>>;

constexpr int64_t parquet_batch_rows = 256;

struct Batches {
  /// Of the whole file, if no fields were chosen.
  std::shared_ptr<arrow::Schema> schema;
  /// Null at the end.
  std::function<BatchResult()> next;
  /// How much of the file has been read, given the rows that have.
  std::function<double(int64_t rows)> share;
};

void add_leaf_indices(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaf_indices(child, leaves);
}

Batches parquet_batches(const File& file, const std::vector<int>& fields) {
  // With these, it reads a page at a time, however large a row group is.
  parquet::ReaderProperties pages(arrow::system_memory_pool());
  pages.enable_buffered_stream();
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties rows;
  rows.set_pre_buffer(false);
  rows.set_batch_size(parquet_batch_rows);

  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(file, pages));
  const std::shared_ptr<parquet::arrow::FileReader> reader =
      value_of(builder.memory_pool(pages.memory_pool())->properties(rows)->Build());
  Batches batches;
  check(reader->GetSchema(&batches.schema));
  if (fields.empty()) return batches;

  std::vector<int> groups(reader->num_row_groups());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<int> leaves;
  for (const int field : fields) {
    add_leaf_indices(reader->manifest().schema_fields.at(field), leaves);
  }
  const std::shared_ptr<arrow::RecordBatchReader> chosen =
      value_of(reader->GetRecordBatchReader(groups, leaves));
  // `chosen` needs `reader`, and a pair destroys its second first.
  batches.next = [both = std::pair(reader, chosen)] { return both.second->Next(); };
  batches.share = [total = reader->parquet_reader()->metadata()->num_rows()](int64_t done) {
    return static_cast<double>(done) / std::max(total, done);
  };
  return batches;
}

arrow::ipc::IpcReadOptions ipc_options(const std::vector<int>& fields) {
  return {
      .memory_pool = arrow::system_memory_pool(), .included_fields = fields, .use_threads = false};
}

Batches file_batches(const File& file, const std::vector<int>& fields) {
  const auto reader = value_of(arrow::ipc::RecordBatchFileReader::Open(file, ipc_options(fields)));
  const auto done = std::make_shared<int>(0);
  const int total = reader->num_record_batches();
  return Batches{reader->schema(),
                 [=]() -> BatchResult {
                   if (*done == total) return nullptr;
                   return reader->ReadRecordBatch((*done)++);
                 },
                 [=](int64_t /*rows*/) { return static_cast<double>(*done) / total; }};
}

Batches stream_batches(const File& file, const std::vector<int>& fields) {
  const auto reader =
      value_of(arrow::ipc::RecordBatchStreamReader::Open(file, ipc_options(fields)));
  const double size = value_of(file->GetSize());
  return Batches{reader->schema(), [=] { return reader->Next(); },
                 [=](int64_t /*rows*/) { return file->Tell().ValueOr(0) / size; }};
}

bool holds_ids(const arrow::DataType& type) {
  if (!arrow::is_list(type.id())) return false;
  const arrow::Type::type element = type.field(0)->type()->id();
  return arrow::is_integer(element) || element == arrow::Type::NA;
}

class ColumnarFile final : public RecordFile {
 public:
  ColumnarFile(const std::filesystem::path& path, ColumnarFormat format)
      : name_(path), format_(format) {
    const auto schema = open({}).schema;
    for (int i = 0; i < schema->num_fields(); ++i) add_columns(*schema->field(i), {i}, "");
  }

  const std::vector<std::string>& names() const override { return names_; }

  void select(std::vector<size_t> columns) override {
    selected_ = std::move(columns);
    std::set<int> fields;
    for (const size_t column : selected_) fields.insert(columns_[column].outer_field);
    batches_ = open({fields.begin(), fields.end()});
  }

  bool next(std::vector<Cell>& cells) override {
    while (row_ == batch_rows_) {
      if (!read_batch()) return false;
    }
    ++rows_read_;
    cells.clear();
    for (const auto& array : arrays_) cells.push_back(cell_of(*array));
    ++row_;
    return true;
  }

  std::string place() const override { return fmt::format("{}, row {}", name_, rows_read_); }
  int64_t position() const override { return position_; }

 private:
  struct Column {
    int outer_field;
    /// From that field inwards.
    std::vector<arrow::FieldRef> steps;
  };

  template <class Work>
  std::invoke_result_t<Work> checked(const Work& work) const try {
    return work();
  } catch (const std::exception& cause) {
    check_memory(cause);
    throw DataError("cannot read the {} file {} ({}); replace it with a good copy",
                    format_ == ColumnarFormat::parquet ? "Parquet" : "Arrow", name_, cause.what());
  }

  Batches open(const std::vector<int>& fields) {
    return checked([&] {
      const File file = value_of(arrow::io::ReadableFile::Open(name_, arrow::system_memory_pool()));
      size_ = value_of(file->GetSize());
      if (format_ == ColumnarFormat::parquet) return parquet_batches(file, fields);
      if (format_ == ColumnarFormat::arrow_file) return file_batches(file, fields);
      return stream_batches(file, fields);
    });
  }

  void add_columns(const arrow::Field& field, Column column, const std::string& prefix) {
    column.steps.emplace_back(field.name());
    if (field.type()->id() != arrow::Type::STRUCT) {
      names_.push_back(prefix + field.name());
      columns_.push_back(std::move(column));
      return;
    }
    for (const auto& inner : field.type()->fields()) {
      add_columns(*inner, column, prefix + field.name() + '.');
    }
  }

  bool read_batch() {
    arrays_.clear();
    const auto batch = checked([&] {
      auto read = value_of(batches_.next());
      // Arrow itself trusts the offsets in a file.
      if (read) check(read->ValidateFull());
      return read;
    });
    if (!batch) return false;
    for (const size_t column : selected_) arrays_.push_back(plain_column(*batch, column));
    row_ = 0;
    batch_rows_ = batch->num_rows();
    if (batch_rows_ > 0) position_ = batches_.share(rows_read_ + batch_rows_) * size_;
    return true;
  }

  /// As large strings, or as large lists of int64.
  std::shared_ptr<arrow::Array> plain_column(const arrow::RecordBatch& batch, size_t column) const {
    const auto stored = checked(
        [&] { return value_of(arrow::FieldRef(columns_[column].steps).GetOneFlattened(batch)); });
    const auto type =
        holds_ids(*stored->type()) ? arrow::large_list(arrow::int64()) : arrow::large_utf8();
    // Unsafe leaves the checks of UTF-8 and of the ids' range to the caller, who names the row.
    auto plain = arrow::compute::Cast(*stored, type, arrow::compute::CastOptions::Unsafe());
    if (plain.ok()) return std::move(plain).ValueUnsafe();
    throw DataError("{}: {} holds {}, and neither text nor a list of ids; choose another column",
                    name_, quote(names_[column]), stored->type()->ToString());
  }

  Cell cell_of(const arrow::Array& array) const {
    if (array.IsNull(row_)) return {};
    if (array.type_id() == arrow::Type::LARGE_STRING) {
      return static_cast<const arrow::LargeStringArray&>(array).GetString(row_);
    }
    const auto ids = std::static_pointer_cast<arrow::Int64Array>(
        static_cast<const arrow::LargeListArray&>(array).value_slice(row_));
    if (ids->null_count() > 0) throw DataError("{}: an id is null; remove it", place());
    return std::vector<int64_t>(ids->raw_values(), ids->raw_values() + ids->length());
  }

  std::string name_;
  ColumnarFormat format_;
  int64_t size_ = 0;
  std::vector<std::string> names_;
  std::vector<Column> columns_;
  std::vector<size_t> selected_;

  Batches batches_;
  /// The selected columns of the current batch.
  std::vector<std::shared_ptr<arrow::Array>> arrays_;
  int64_t batch_rows_ = 0;
  int64_t row_ = 0;
  int64_t rows_read_ = 0;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<RecordFile> open_columnar(const std::filesystem::path& path,
                                          ColumnarFormat format) {
  return std::make_unique<ColumnarFile>(path, format);
}

}  // namespace composer::detail
