#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/detail/parquet.h>
#include <composer/datasets/detail/recsys/block_source.h>
#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

/// The files of `data_root` that have rows. Throws DataError if none has.
ParquetReaders open_parquet_data(std::string_view dataset, const RecsysFiles& files);

/// Throws DataError if the column is missing or holds lists.
void check_no_lists(const ParquetReader& file, const ColumnChoice& column);

/// Throws DataError if the ids are integers in some files and text in others.
void check_ids_agree(const ParquetReaders& files, const std::string& column);

/// Throws DataError if the column holds text and the vocabulary of the model's `table` integers, or
/// the reverse: every id would be unknown, which `drop` and `modulo` would hide.
void check_ids_fit_vocabulary(const ParquetReaders& files, const std::string& column,
                              const FeatureLayout& model, const std::string& table);

/// Some rows of one file, with the values of each chosen column.
struct ParquetBlock {
  const ParquetReader* file;
  Share rows;
  std::vector<ColumnValues> columns;

  /// For messages. `row` counts from the block's first.
  std::string place(int64_t row, std::string_view column) const {
    return file->place(rows.begin + row, column);
  }
};

/// Cuts Parquet files into blocks.
class ParquetBlocks : public BlockSource {
 public:
  /// Throws DataError unless every file has the columns.
  ParquetBlocks(ParquetReaders files, std::vector<ColumnChoice> chosen);

  std::vector<int64_t> block_sizes() const final;

 protected:
  const ParquetReaders& files() const { return files_; }
  const std::vector<ColumnChoice>& chosen() const { return chosen_; }
  ParquetBlock decode(int64_t block) const;

 private:
  ParquetReaders files_;
  std::vector<ColumnChoice> chosen_;
  /// Without their values.
  std::vector<ParquetBlock> blocks_;
};

}  // namespace composer::detail
