#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include <arrow/memory_pool.h>
#include <arrow/type.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>
#include <composer/stores/table/arrow_status.h>
#include <composer/stores/table/column_chunk.h>
#include <composer/stores/table/formats.h>
#include <composer/stores/table/parquet_schema.h>

namespace composer::detail {
namespace {

constexpr int64_t values_per_run = 1 << 20;
/// Each run decodes a page and a dictionary of every column, however few rows it takes of them.
constexpr int64_t least_rows_per_run = 1024;

void repeat(const Partition& partition, int64_t rows, ColumnBuilder& into) {
  const auto add = [&]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, std::monostate>) {
      into.add_null();
    } else {
      into.add(value);
    }
  };
  for (int64_t row = 0; row < rows; ++row) std::visit(add, partition.value);
}

class MappedParquet final : public ParquetReader {
 public:
  explicit MappedParquet(const std::filesystem::path& path) : name_(path) {
    checked([&] {
      footer_ = open()->metadata();
      sources_ = column_sources(*footer_, path);
      for (int group = 0; group < footer_->num_row_groups(); ++group) {
        const int64_t count = footer_->RowGroup(group)->num_rows();
        if (count < 0 || count > footer_->num_rows() - starts_.back()) {
          throw std::runtime_error("its footer miscounts its rows");
        }
        starts_.push_back(starts_.back() + count);
      }
    });
    for (const ColumnSource& source : sources_) by_name_.emplace(source.column.name, &source);
  }

  const std::string& name() const override { return name_; }
  int64_t rows() const override { return starts_.back(); }
  bool contains(const std::string& column) const override { return find(column) != nullptr; }

  const ParquetColumn& column(const ColumnChoice& choice) const override {
    return source_of(choice).column;
  }

  std::vector<Share> runs(std::span<const ColumnChoice> chosen) const override {
    std::vector<int> leaves;
    for (const ColumnChoice& choice : chosen) leaves.push_back(source_of(choice).leaf);
    std::vector<Share> runs;
    int64_t room = 0;
    for (int group = 0; group < footer_->num_row_groups(); ++group) {
      const int64_t count = starts_[group + 1] - starts_[group];
      if (count == 0) continue;
      const int64_t values = checked([&] { return values_in(group, leaves); });
      if (values <= room) {
        runs.back().end += count;
        room -= values;
        continue;
      }
      const int64_t parts =
          std::min(divide_up(values, values_per_run), divide_up(count, least_rows_per_run));
      for (int64_t part = 0; part < parts; ++part) {
        const Share share = share_of(count, part, parts);
        runs.push_back({starts_[group] + share.begin, starts_[group] + share.end, rows()});
      }
      room = values_per_run - values;
    }
    return runs;
  }

  std::vector<ColumnValues> read(std::span<const ColumnChoice> chosen, Share run) const override {
    return checked([&] {
      const auto file = open();
      std::vector<ColumnValues> columns;
      for (const ColumnChoice& choice : chosen) {
        const ColumnSource& source = source_of(choice);
        ColumnBuilder values(*source.type, choice.as,
                             [&](int64_t row) { return place(run.begin + row, choice.name); });
        if (source.partition) {
          repeat(*source.partition, run.size(), values);
        } else {
          read_leaf(*file, source, run, values);
        }
        columns.push_back(std::move(values).finish());
      }
      return columns;
    });
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> checked(const Work& work) const try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& cause) {
    check_memory(cause);
    throw DataError("cannot read the Parquet file {} ({}); replace it with a good copy", name_,
                    trim(cause.what()));
  }

  /// Mapped, so that pages which are passed over are not even read.
  std::unique_ptr<parquet::ParquetFileReader> open() const {
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    properties.set_page_checksum_verification(true);
    return parquet::ParquetFileReader::OpenFile(name_, /*memory_map=*/true, properties, footer_);
  }

  /// Where a struct is null in every row, pandas leaves out its members; it stands for them.
  const ColumnSource* find(const std::string& name) const {
    if (const auto own = by_name_.find(name); own != by_name_.end()) return own->second;
    const size_t dot = name.rfind('.');
    const ColumnSource* outer = dot == std::string::npos ? nullptr : find(name.substr(0, dot));
    return outer != nullptr && outer->column.type == ValueType::null ? outer : nullptr;
  }

  const ColumnSource& source_of(const ColumnChoice& choice) const {
    const auto& [name, as] = choice;
    if (!contains(name)) {
      std::vector<std::string> names;
      names.reserve(sources_.size());
      for (const ColumnSource& source : sources_) names.push_back(source.column.name);
      throw DataError("{} has no column {}; {}", name_, quote(name), suggest(name, names));
    }
    if (by_name_.count(name) > 1) {
      throw DataError("{} has several columns called {}; rename all but one", name_, quote(name));
    }
    const ColumnSource& source = *find(name);
    const ValueType type = source.column.type;
    if (type == ValueType::other || (as == ReadAs::numbers && is_hashed(type))) {
      throw DataError("{}: the column {} holds {}, and not {}; convert it, or choose another",
                      name_, quote(name), source.type->ToString(),
                      as == ReadAs::numbers ? "numbers" : "integers or text");
    }
    return source;
  }

  /// At least one for each row.
  int64_t values_in(int group, std::span<const int> leaves) const {
    const auto metadata = footer_->RowGroup(group);
    int64_t values = 0;
    for (const int leaf : leaves) {
      values += leaf < 0 ? metadata->num_rows() : metadata->ColumnChunk(leaf)->num_values();
    }
    return std::max(values, metadata->num_rows());
  }

  void read_leaf(parquet::ParquetFileReader& file, const ColumnSource& source, Share run,
                 ColumnBuilder& into) const {
    int group = std::ranges::upper_bound(starts_, run.begin) - starts_.begin() - 1;
    for (; starts_[group] < run.end; ++group) {
      const int64_t first = std::max(run.begin, starts_[group]) - starts_[group];
      const int64_t count = std::min(run.end, starts_[group + 1]) - starts_[group] - first;
      if (count == 0) continue;
      const auto reader = file.RowGroup(group);
      const ColumnChunk chunk{reader.get(), source.leaf, source.element_level};
      if (source.column.is_list && first > 0) {
        read_chunk(chunk, marks_of(group, chunk)[first / rows_per_mark], first % rows_per_mark,
                   count, into);
      } else {
        read_chunk(chunk, first, 0, count, into);
      }
    }
  }

  const std::vector<int64_t>& marks_of(int group, const ColumnChunk& chunk) const {
    const std::scoped_lock lock(marks_mutex_);
    std::vector<int64_t>& marks = marks_[{group, chunk.leaf}];
    if (marks.empty()) marks = mark_rows(chunk);
    return marks;
  }

  std::string name_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  /// Each row group's first row, then the number of rows.
  std::vector<int64_t> starts_{0};
  std::vector<ColumnSource> sources_;
  std::multimap<std::string, const ColumnSource*> by_name_;

  mutable std::mutex marks_mutex_;
  /// By row group and leaf, for the lists that have been entered in their middle.
  mutable std::map<std::pair<int, int>, std::vector<int64_t>> marks_;
};

}  // namespace

std::unique_ptr<ParquetReader> read_parquet_footer(const std::filesystem::path& file) {
  return std::make_unique<MappedParquet>(file);
}

}  // namespace composer::detail
