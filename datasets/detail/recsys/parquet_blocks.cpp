#include <composer/datasets/detail/recsys/parquet_blocks.h>

#include <algorithm>
#include <utility>

#include <composer/base/detail/parquet_files.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/data_root.h>
#include <composer/embedding/detail/vocabulary.h>

namespace composer::detail {

ParquetReaders open_parquet_data(std::string_view dataset, const RecsysFiles& files) {
  ParquetReaders readers = open_parquet_files(data_files(dataset, files, is_parquet_file));
  if (readers.empty()) {
    throw DataError("{}: the files of data_root have no rows; check how they were made", dataset);
  }
  return readers;
}

void check_no_lists(const ParquetReader& file, const ColumnChoice& column) {
  if (!file.column(column).is_list) return;
  throw DataError("{}: the column '{}' holds lists, where one value is needed; choose another",
                  file.name(), column.name);
}

void check_ids_agree(const ParquetReaders& files, const std::string& column) {
  std::optional<ValueType> type;
  for (const auto& file : files) type = joint_id_type(type, *file, column);
}

void check_ids_fit_vocabulary(const ParquetReaders& files, const std::string& column,
                              const FeatureLayout& model, const std::string& table) {
  const auto feature = std::ranges::find(model.ids, table, &IdFeature::name);
  if (feature == model.ids.end() || !feature->known_ids.defined()) return;
  const auto kind = [](bool is_text) { return is_text ? "text" : "integers"; };
  for (const auto& file : files) {
    const ValueType type = file->column({column}).type;
    if (type == ValueType::null || is_hashed(type) == feature->knows_text) continue;
    throw DataError(
        "{}: the column '{}' holds {}, but the vocab of the table '{}' holds {}, so no id would be "
        "known; convert one of them, or build the vocab from this data",
        file->name(), column, kind(is_hashed(type)), table, kind(feature->knows_text));
  }
}

ParquetBlocks::ParquetBlocks(ParquetReaders files, std::vector<ColumnChoice> chosen)
    : files_(std::move(files)), chosen_(std::move(chosen)) {
  for (const auto& file : files_) {
    for (const Share run : file->runs(chosen_)) blocks_.push_back({file.get(), run});
  }
}

std::vector<int64_t> ParquetBlocks::block_sizes() const {
  std::vector<int64_t> sizes;
  sizes.reserve(blocks_.size());
  for (const ParquetBlock& block : blocks_) sizes.push_back(block.rows.size());
  return sizes;
}

ParquetBlock ParquetBlocks::decode(int64_t block) const {
  ParquetBlock decoded = blocks_[block];
  decoded.columns = decoded.file->read(chosen_, decoded.rows);
  return decoded;
}

}  // namespace composer::detail
