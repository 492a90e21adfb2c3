#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/embedding/table.h>
#include <composer/embedding/table_optimizer.h>
#include <composer/hparams/schema.h>

namespace composer {

/// What becomes of an id that has no row.
enum class UnknownIds : uint8_t { error, modulo, drop };

/// How ranks divide a table: whole on one, by rows, by columns, or whole on all.
enum class TableSharding : uint8_t { table_wise, row_wise, column_wise, replicated };

constexpr auto enum_names(UnknownIds /*tag*/) {
  using enum UnknownIds;
  return std::to_array<EnumName<UnknownIds>>(
      {{"error", error}, {"modulo", modulo}, {"drop", drop}});
}

constexpr auto enum_names(TableSharding /*tag*/) {
  using enum TableSharding;
  return std::to_array<EnumName<TableSharding>>({{"table_wise", table_wise},
                                                 {"row_wise", row_wise},
                                                 {"column_wise", column_wise},
                                                 {"replicated", replicated},
                                                 {"data_parallel", replicated}});
}

constexpr auto enum_names(Pooling /*tag*/) {
  return std::to_array<EnumName<Pooling>>({{"sum", Pooling::sum}, {"mean", Pooling::mean}});
}

constexpr auto enum_names(TableType /*tag*/) {
  return std::to_array<EnumName<TableType>>({{"fp32", TableType::fp32}, {"fp16", TableType::fp16}});
}

/// Where a table's first weights are: as for `open_saved_table`.
struct COMPOSER_API PretrainedTable {
  std::string emb_name;
  std::string embedding_snapshot_uri;

  void describe(Schema& s);
};

struct COMPOSER_API TableHparams {
  std::string name;
  int64_t num_embeddings = 0;
  int64_t embedding_dim = 0;
  TableOptimizer optimizer;
  TableType data_type = TableType::fp32;
  Pooling pooling = Pooling::sum;
  std::optional<PretrainedTable> pretrained;
  std::optional<std::filesystem::path> vocab;
  UnknownIds unknown_ids = UnknownIds::error;
  std::optional<TableSharding> sharding;
  double pooling_factor = 1;

  void describe(Schema& s);
};

/// Of an EmbeddingBagCollection.
struct COMPOSER_API EmbeddingsHparams {
  std::vector<TableHparams> tables;
  std::vector<std::string> tables_to_log;
  bool keep_on_cpu = false;

  void describe(Schema& s);
};

}  // namespace composer
