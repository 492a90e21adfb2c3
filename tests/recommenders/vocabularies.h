// Tables with a vocabulary, and its file.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include <composer/base/detail/parquet.h>
#include <composer/embedding/table_hparams.h>

namespace composer::test {

/// Gives the ids the first rows, in their order. Returns the file's folder.
inline std::filesystem::path write_vocab(const std::filesystem::path& path,
                                         const std::vector<int64_t>& ids) {
  std::vector<int64_t> rows(ids.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto file = detail::create_parquet(path, {{"id"}, {"row"}});
  file->write(std::array{detail::ColumnValues{.ids = ids}, detail::ColumnValues{.ids = rows}});
  file->finish();
  return path.parent_path();
}

/// One table, of one column.
inline EmbeddingsHparams table_with_vocab(const std::string& name,
                                          const std::filesystem::path& vocab, int64_t rows,
                                          UnknownIds rule) {
  TableHparams table{.name = name, .num_embeddings = rows, .embedding_dim = 1};
  table.optimizer.sgd.emplace().lr = 1;
  table.vocab = vocab;
  table.unknown_ids = rule;
  return {{table}};
}

}  // namespace composer::test
