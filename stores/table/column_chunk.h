// One column of one row group. Arrow's own reader can only start at the group's first row, so a
// shuffle that reads a large group in many parts would decode it as many times.
//
// A column is a run of entries: one for each value, null or empty list.
#pragma once

#include <cstdint>
#include <vector>

#include <parquet/file_reader.h>

#include <composer/stores/table/column_builder.h>

namespace composer::detail {

struct ColumnChunk {
  parquet::RowGroupReader* group;
  int leaf;
  /// An entry with a lower definition level stands for a list that is null or empty.
  int16_t element_level;
};

inline constexpr int64_t rows_per_mark = 256;

/// The entry at which every `rows_per_mark`th row starts.
std::vector<int64_t> mark_rows(const ColumnChunk& chunk);

/// Goes to the entry `start` without decoding the pages before it, passes `skipped` rows, and adds
/// the next `rows`.
void read_chunk(const ColumnChunk& chunk, int64_t start, int64_t skipped, int64_t rows,
                ColumnBuilder& into);

}  // namespace composer::detail
