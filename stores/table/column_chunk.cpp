#include <composer/stores/table/column_chunk.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <utility>

#include <arrow/memory_pool.h>
#include <parquet/column_reader.h>

namespace composer::detail {
namespace {

constexpr int64_t batch_size = 1024;

std::runtime_error too_short() {
  return std::runtime_error("a column has fewer rows than the footer says");
}

template <class Physical>
class Entries {
 public:
  Entries(const ColumnChunk& chunk, int64_t start)
      : column_(chunk.group->metadata()->schema()->Column(chunk.leaf)), unskipped_(start) {
    auto pages = chunk.group->GetColumnPageReader(chunk.leaf);
    pages->set_data_page_filter(
        [this, arrived = false](const parquet::DataPageStats& page) mutable {
          arrived = arrived || page.num_values > unskipped_;
          if (!arrived) unskipped_ -= page.num_values;
          return !arrived;
        });
    reader_ = std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(
        parquet::ColumnReader::Make(column_, std::move(pages), arrow::system_memory_pool()));
    if (!reader_->HasNext() || reader_->Skip(unskipped_) != unskipped_) throw too_short();
  }
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;

  bool is_list() const { return column_->max_repetition_level() > 0; }

  /// Calls `visit(starts_row, level, value)` for each entry, until it returns false. The value is
  /// null unless the entry has one.
  template <class Visit>
  void each(const Visit& visit) {
    // A column without levels leaves these at 0, which is right for it.
    std::array<int16_t, batch_size> definitions{};
    std::array<int16_t, batch_size> repetitions{};
    std::array<typename Physical::c_type, batch_size> values{};
    const int16_t value_level = column_->max_definition_level();
    int64_t present = 0;
    while (const int64_t count = reader_->ReadBatch(batch_size, definitions.data(),
                                                    repetitions.data(), values.data(), &present)) {
      const auto* next = values.data();
      for (int64_t i = 0; i < count; ++i) {
        const auto* value = definitions[i] == value_level ? next++ : nullptr;
        if (!visit(repetitions[i] == 0, definitions[i], value)) return;
      }
    }
  }

  template <class Value>
  auto plain(const Value& value) const {
    if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      return std::string_view(reinterpret_cast<const char*>(value.ptr), value.len);
    } else if constexpr (std::is_same_v<Value, parquet::FixedLenByteArray>) {
      return std::string_view(reinterpret_cast<const char*>(value.ptr), column_->type_length());
    } else {
      return value;
    }
  }

 private:
  const parquet::ColumnDescriptor* column_;
  int64_t unskipped_;
  std::shared_ptr<parquet::TypedColumnReader<Physical>> reader_;
};

template <class Work>
void with_entries(const ColumnChunk& chunk, int64_t start, const Work& work) {
  switch (chunk.group->metadata()->schema()->Column(chunk.leaf)->physical_type()) {
    case parquet::Type::BOOLEAN:
      return work(Entries<parquet::BooleanType>(chunk, start));
    case parquet::Type::INT32:
      return work(Entries<parquet::Int32Type>(chunk, start));
    case parquet::Type::INT64:
      return work(Entries<parquet::Int64Type>(chunk, start));
    case parquet::Type::FLOAT:
      return work(Entries<parquet::FloatType>(chunk, start));
    case parquet::Type::DOUBLE:
      return work(Entries<parquet::DoubleType>(chunk, start));
    case parquet::Type::BYTE_ARRAY:
      return work(Entries<parquet::ByteArrayType>(chunk, start));
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return work(Entries<parquet::FLBAType>(chunk, start));
    default:
      throw std::runtime_error("a column's two types disagree");
  }
}

}  // namespace

std::vector<int64_t> mark_rows(const ColumnChunk& chunk) {
  std::vector<int64_t> marks;
  int64_t entry = 0;
  int64_t row = 0;
  with_entries(chunk, 0, [&](auto&& entries) {
    entries.each([&](bool starts_row, int16_t /*level*/, const auto* /*value*/) {
      if (starts_row && row++ % rows_per_mark == 0) marks.push_back(entry);
      ++entry;
      return true;
    });
  });
  if (row < chunk.group->metadata()->num_rows()) throw too_short();
  return marks;
}

void read_chunk(const ColumnChunk& chunk, int64_t start, int64_t skipped, int64_t rows,
                ColumnBuilder& into) {
  int64_t row = -skipped - 1;
  with_entries(chunk, start, [&](auto&& entries) {
    const bool is_list = entries.is_list();
    entries.each([&](bool starts_row, int16_t level, const auto* value) {
      if (starts_row && ++row == rows) return false;
      if (row < 0) return true;
      if (starts_row && is_list) into.start_list();
      if (value != nullptr) {
        into.add(entries.plain(*value));
      } else if (level >= chunk.element_level) {
        into.add_null();
      }
      return true;
    });
  });
  if (row < rows - 1) throw too_short();
}

}  // namespace composer::detail
